"""The base for an engine that cannot run this machine's programs: a Mac's, or one with another processor."""

import json
import sys
from importlib.metadata import version

from corellium_mcp.sandbox._release import digest, parsers_hash
from corellium_mcp.sandbox.docker import _python as python

PYTHON_IMAGE = f"python:{sys.version_info.major}.{sys.version_info.minor}-slim"

# A container can keep no cache, and that image comes without one.
_INSTALL_PARSERS = f"""
import compileall, os, shutil, sys, sysconfig
shutil.move("{python.HOME}/corellium_bridge", sysconfig.get_path("purelib"))
os.symlink(sys.executable, "{python.PROGRAM}")
compileall.compile_dir(sysconfig.get_path("stdlib"), quiet=2)
"""


def name() -> str:
    return f"corellium-mcp-base:{digest(dockerfile(), parsers_hash())}"


def dockerfile() -> str:
    """pip runs in the engine, so it picks the wheels for that processor. Its context is the parsers' sources."""
    install = ["python", "-m", "pip", "install", "--no-cache-dir", "--no-deps", "--only-binary=:all:"]
    return "\n".join(
        [
            f"FROM {PYTHON_IMAGE}",
            f"RUN {json.dumps([*install, 'deno==' + version('deno'), *python.requirements()])}",
            f"COPY corellium_bridge {python.HOME}/corellium_bridge",
            f"RUN {json.dumps(['python', '-c', _INSTALL_PARSERS])}",
        ]
    )

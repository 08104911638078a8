"""Packages from npm: other people's clients, and real files."""

import os
import shutil
import subprocess

from tests.support.needs import need

FLAGS = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock", "--prefer-offline"]


def install(folder, *packages):
    """Gives the `node_modules` that holds them."""
    names = ", ".join(packages)
    need(shutil.which("npm") and shutil.which("node"), f"{names} needs node and npm")
    command = ["npm", "install", *FLAGS, "--fetch-retries=0", "--prefix", folder, *packages]
    done = subprocess.run(command, capture_output=True, text=True, timeout=150)
    need(done.returncode == 0, f"npm could not install {names}: {done.stderr[-300:]}")
    return folder / "node_modules"


def newer_node():
    """Debian's is too old for the OIDC provider and the conformance suite."""
    node = shutil.which("node", path=os.environ.get("TEST_SERVICES"))
    version = subprocess.check_output([node, "--version"], text=True) if node else "v0"
    need(
        int(version[1:].partition(".")[0]) >= 22, "This needs Node 22, on PATH or in the folder TEST_SERVICES"
    )
    return node

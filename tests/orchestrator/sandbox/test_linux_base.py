"""The image as a Mac builds it. No registry is asked: Python's image is imitated, and its pip is given wheels."""

import ensurepip
import re
import secrets
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest
from docker.errors import NotFound

from corellium_bridge.config import Limits
from corellium_mcp.sandbox.diagnosis import _start_one
from corellium_mcp.sandbox.docker import _engine as engine
from corellium_mcp.sandbox.docker import _image as image
from corellium_mcp.sandbox.docker import _linux_base as linux_base
from corellium_mcp.sandbox.docker import _python as python
from corellium_mcp.sandbox.runner import deno_binary
from corellium_mcp.settings.model import SandboxSettings

pytestmark = pytest.mark.anyio

UNNEEDED = re.compile(
    r"/(site-packages|test|tests|idlelib|lib2to3|tkinter|turtledemo|config-[^/]*)$|\.opt-\d\.pyc$"
)


def write_python_image(file, folder):
    """This machine's Python with pip and the C libraries, and none of our own."""
    requirements = [f"deno=={version('deno')}", *python.requirements()]
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    subprocess.run([*download, "--dest", folder / "wheels", *requirements], check=True)
    (pip,) = Path(ensurepip.__file__).with_name("_bundled").glob("pip-*.whl")
    with zipfile.ZipFile(pip) as wheel:
        wheel.extractall(folder / "pip")
    program, standard = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    linked = subprocess.run(
        ["ldd", program, deno_binary(), *standard.glob("lib-dynload/*.so")], capture_output=True
    )
    home = f"usr/local/lib/{standard.name}"
    with tarfile.open(fileobj=file, mode="w", dereference=True) as archive:
        archive.add(program, "usr/local/bin/python")
        archive.add(standard, home, filter=lambda entry: None if UNNEEDED.search(entry.name) else entry)
        archive.add(folder / "pip", f"{home}/site-packages")
        archive.add(folder / "wheels", "wheels")
        for library in set(re.findall(r"(/\S+) \(0x", linked.stdout.decode())):
            archive.add(library, f"lib/{Path(library).name}" if "libpython" in library else library)
    file.seek(0)


@pytest.fixture
def on_a_mac(monkeypatch):
    for module in (image, engine):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(image, "subprocess", None)  # it has no `ldd`


@pytest.fixture
def python_image(docker_client, tmp_path, monkeypatch):
    monkeypatch.setattr(linux_base, "PYTHON_IMAGE", name := f"corellium-mcp-test:{secrets.token_hex(4)}")
    with tempfile.TemporaryFile() as file:
        write_python_image(file, tmp_path)
        changes = ["ENV PATH=/usr/local/bin PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels"]
        docker_client.import_image_from_data(file, *name.split(":"), changes=changes)
    yield
    for tag in (image.image_tag(linux_base.name()), linux_base.name(), name):
        with suppress(NotFound):
            docker_client.remove_image(tag)


async def test_a_mac_builds_an_image_that_parses_inside_the_sandbox(docker_client, python_image, on_a_mac):
    assert image.ensure_image(docker_client, None) == image.image_tag()
    sandbox, parsers = await _start_one("gvisor", SandboxSettings(), Limits())
    assert (sandbox.status, parsers.status, "relay" in sandbox.detail) == ("ok", "ok", True), (
        sandbox,
        parsers,
    )


def test_an_engine_with_another_processor_gets_the_same_base(docker_client, monkeypatch):
    monkeypatch.setattr(image.platform, "machine", lambda: "another")
    with pytest.raises(image.NotBuilt, match=image.image_tag(linux_base.name())):
        image.find_image(docker_client, None)

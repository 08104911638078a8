"""Builds the project's Dockerfile with no registry, as an air-gapped site would."""

import re
import shutil
import sys
import sysconfig
import tarfile
import tomllib
import zipfile
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path

from docker.utils import exclude_paths
from packaging.requirements import Requirement

from tests.support.cluster import CHECKOUT, output_of

UNUSED = re.compile(
    r"/(test|site-packages|idlelib|lib2to3|ensurepip|config-[^/]*|_?tkinter[^/]*)$|\.opt-\d\.pyc$"
)


def import_base(docker_client, name, folder):
    """In place of python:3.11-slim: this Python, pip, a shell, and the libraries that they and wheels load."""
    python, library = Path(sys._base_executable).resolve(), Path(sysconfig.get_path("stdlib"))
    programs = [python, "/bin/sh", "/bin/mkdir"]
    # apt brings the C++ library to every Debian image, so wheels count on it.
    linked = output_of("ldd", *programs, "/usr/bin/apt-get", *library.glob("lib-dynload/*.so"))
    libraries = {Path(path) for path in re.findall(r"(/\S+) \(0x", linked)}
    [libc] = [path for path in libraries if path.name == "libc.so.6"]
    libraries |= {libc.with_name(stub) for stub in ("libdl.so.2", "libpthread.so.0", "librt.so.1")}
    with tarfile.open(folder / "base.tar", "w", dereference=True) as tar:
        for path in (*programs, *libraries, library):
            tar.add(path, filter=lambda entry: None if UNUSED.search(entry.name) else entry)
        tar.add(python, python.with_name("python3").as_posix())
        tar.add(Path(find_spec("pip").origin).parent, "pip/pip")
        tar.add("/tmp", recursive=False)
    environment = f"ENV PATH={python.parent}:/bin PYTHONPATH=/pip"
    docker_client.import_image_from_file(str(folder / "base.tar"), repository=name, changes=[environment])


def fill_context(context):
    """What .dockerignore lets through, and a wheelhouse."""
    patterns = (CHECKOUT / ".dockerignore").read_text().splitlines()
    for name in exclude_paths(str(CHECKOUT), patterns):
        if (CHECKOUT / name).is_file():
            (context / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, context / name)
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    wanted = [*project["project"]["dependencies"], *project["project"]["optional-dependencies"]["service"]]
    (context / "wheelhouse").mkdir(exist_ok=True)
    for name in set(needed_for([*wanted, *project["build-system"]["requires"]])):
        pack_wheel(distribution(name), context / "wheelhouse")


def needed_for(requirements, extras=()):
    for each in map(Requirement, requirements):
        if not each.marker or any(each.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            installed = distribution(each.name)
            yield installed.name
            yield from needed_for(installed.requires or (), each.extras)


def pack_wheel(installed, folder):
    """From the installed files, uncompressed: `pip wheel` takes half a minute to fetch the same."""
    stem = f"{re.sub(r'[-.]', '_', installed.name)}-{installed.version}"
    launchers = {entry.name for entry in installed.entry_points}
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w", strict_timestamps=False) as wheel:
        for file in installed.files:
            if file.parts[0] != ".." and file.suffix != ".pyc":
                wheel.write(file.locate(), file)
            elif file.parent.name == "bin" and file.name not in launchers:
                wheel.write(file.locate(), f"{stem}.data/scripts/{file.name}")


def build_server_image(docker_client, tag, folder):
    base, context = f"{tag.partition(':')[0]}-base", folder / "context"
    fill_context(context)
    import_base(docker_client, base, folder)
    try:
        events = docker_client.build(
            str(context),
            tag,
            buildargs={"BASE": base, "PIP_NO_INDEX": "1"},
            network_mode="none",
            forcerm=True,
            decode=True,
            timeout=600,
        )
        said = list(events)
        assert "error" not in said[-1], "".join(each.get("stream") or each.get("error", "") for each in said)
        first_stage, _ = (each["aux"]["ID"] for each in said if "aux" in each)
        docker_client.remove_image(first_stage)
    finally:
        docker_client.remove_image(base)
        shutil.rmtree(folder)

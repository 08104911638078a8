"""What lets a container run the parsers: this Python, their libraries and their sources, under one folder."""

import importlib.metadata
import py_compile
import re
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from corellium_mcp.sandbox._release import parser_sources

HOME = PurePosixPath("/parsers")
"""Not this machine's own paths, which may lie under a folder that the container mounts over."""
PROGRAM = HOME / "python"

_DISTRIBUTIONS = (
    "asn1crypto",
    "brotli",
    "dnspython",
    "dpkt",
    "lxml",
    "macholib",
    "openstep-plist",
    "pillow",
    "pyaxmlparser",
    "pyelftools",
)
_MODULES = HOME / "modules"
# Tools, tests, and whatever would bring OpenSSL, SQLite, Tk or a terminal library along.
_LEFT_OUT = re.compile(
    "(site|dist)-packages|lib-dynload|config-|_?test|idlelib|ensurepip|lib2to3|ctypes|venv|distutils|pydoc_data|turtle"
    "|_?tkinter|readline|nis|_(ssl|hashlib|sqlite3|ctypes|curses|g?dbm|crypt|uuid|imagingtk|imagingft)"
)


def versions() -> list[str]:
    """All that decides what is gathered."""
    return [Path(__file__).read_text("utf-8"), sys.version, *map(importlib.metadata.version, _DISTRIBUTIONS)]


def requirements() -> list[str]:
    """The libraries for pip, at the versions that are installed here."""
    return [f"{name}=={importlib.metadata.version(name)}" for name in _DISTRIBUTIONS]


def binaries() -> list[Path]:
    """Those whose shared libraries must come too."""
    return [Path(sys.executable).resolve(), *(path for _, path in _modules() if path.suffix == ".so")]


def gather(folder: Path) -> dict[str, Path]:
    """By their paths in the image. Sources are compiled into `folder`, since a container can keep no cache."""
    search_path = folder / "pth"
    # This file also makes Python ignore its environment.
    search_path.write_text(f"{_MODULES}\n", encoding="utf-8")
    files = {PROGRAM: Path(sys.executable).resolve(), PROGRAM.with_suffix("._pth"): search_path}
    for number, (name, path) in enumerate([*_modules(), *parser_sources().items()]):
        if path.suffix != ".py":
            files[_MODULES / name] = path
        elif compiled := py_compile.compile(str(path), str(folder / str(number)), name, quiet=2):
            files[_MODULES / f"{name}c"] = Path(compiled)
    return {str(name.relative_to("/")): path for name, path in files.items()}


def _modules() -> Iterator[tuple[str, Path]]:
    standard = Path(sysconfig.get_path("stdlib"))
    extensions = [Path(entry) for entry in sys.path if entry.endswith("lib-dynload")]
    for top in sorted(
        [*standard.iterdir(), *(path for folder in extensions for path in folder.glob("*.so"))]
    ):
        if not _LEFT_OUT.match(top.name):
            for path in sorted(top.rglob("*.py")) if top.is_dir() else [top]:
                if path.suffix in (".py", ".so") and path.is_file():
                    yield path.relative_to(top.parent).as_posix(), path
    for distribution in _DISTRIBUTIONS:
        for file in importlib.metadata.files(distribution) or ():
            # A wheel's own libraries come with the others that its modules link.
            is_needed = file.suffix in (".py", ".so", ".xml") and not file.parts[0].endswith(("..", ".libs"))
            if is_needed and not _LEFT_OUT.match(file.name):
                yield file.as_posix(), Path(str(file.locate()))

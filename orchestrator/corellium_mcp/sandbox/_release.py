"""Which release an image is of: a hash of sources alone, so that it is the same on every machine."""

import hashlib
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from corellium_mcp.sandbox import runner

DOCKERFILE = "Dockerfile.sandbox"


def context_files() -> dict[str, Path]:
    """Sources only, so that a stray file such as .env never reaches the image."""
    context = runner.build_context()
    sources = sorted(path for path in runner.runner_sources().rglob("*") if path.suffix in (".ts", ".js"))
    return {path.relative_to(context).as_posix(): path for path in [context / DOCKERFILE, *sources]}


def parser_sources() -> dict[str, Path]:
    """Without `__init__.py`, which would import the host's side too."""
    spec = find_spec("corellium_bridge")
    assert spec and spec.origin
    folder = Path(spec.origin).with_name("analysis")
    return {
        f"corellium_bridge/analysis/{path.name}": path
        for path in sorted(folder.glob("*.py"))
        if path.stem != "__init__"
    }


def sources_hash() -> str:
    return _hash_of(context_files() | parser_sources())


def parsers_hash() -> str:
    return _hash_of(parser_sources())


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def _hash_of(files: Mapping[str, Path]) -> str:
    return digest(*(f"{name}\0{path.read_text('utf-8')}" for name, path in files.items()))

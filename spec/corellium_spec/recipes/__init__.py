"""Whole scripts for common jobs. Each `.ts` file here is a JSDoc header, then one function."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from corellium_spec.jsdoc import parse_doc


@dataclass(frozen=True)
class Recipe:
    name: str
    summary: str
    operations: tuple[str, ...]
    code: str
    allow_destructive: bool


def _read(path: Path) -> Recipe:
    header, end, code = path.read_text(encoding="utf-8").partition("*/")
    doc = parse_doc(header + end)
    summary = f"{doc.summary} {doc.details}".strip()
    return Recipe(path.stem, summary, doc.operations, code.strip(), doc.destructive)


@cache
def load_recipes() -> tuple[Recipe, ...]:
    return tuple(_read(path) for path in sorted(Path(__file__).parent.glob("*.ts")))

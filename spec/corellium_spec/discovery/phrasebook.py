"""Reads phrases/*.toml: the ways users ask for each operation, wrapper and recipe."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files


@dataclass(frozen=True)
class Phrases:
    asks: tuple[str, ...] = ()
    usage: int = 0
    inherits: bool = False
    """For a wrapper: it also answers whatever its main operation does."""


@cache
def load_phrasebook() -> Mapping[str, Phrases]:
    """By an operation's `METHOD /path`, or a wrapper's or recipe's name."""
    book = {}
    for file in sorted(files(__package__).joinpath("phrases").iterdir(), key=lambda file: file.name):
        if file.name.endswith(".toml"):
            tables = tomllib.loads(file.read_text("utf-8"))
            del tables["version"]
            for name, table in tables.items():
                asks = tuple(" ".join(phrase.split()) for phrase in table.pop("asks").split(";"))
                book[name] = Phrases(asks, **table)
    return book

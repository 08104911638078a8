"""The hand-written members of the script API, as `wrappers_generator` read them from the TypeScript source."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

DATA_FILE = Path(__file__).with_name("wrappers.json")
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Wrapper:
    name: str
    """Such as `device.screenshot`."""
    signature: str
    """The name, the parameters and the result."""
    summary: str
    details: str
    example: str
    """Statements that run as they stand against the simulator's seed data."""
    operations: tuple[str, ...]
    """Keys of the operations that it calls, the main one first."""
    types: str
    """Declarations of the types that the signature names."""
    allow_destructive: bool = False
    """Whether the example needs the flag."""


@cache
def _data() -> dict[str, Any]:
    data: dict[str, Any] = json.loads(DATA_FILE.read_text(encoding="utf-8"))
    if data["version"] != FORMAT_VERSION:
        raise ValueError(
            f"{DATA_FILE} has another format. Run `python -m corellium_spec.wrappers_generator`."
        )
    return data


@cache
def load_wrappers() -> tuple[Wrapper, ...]:
    return tuple(
        Wrapper(**entry | {"operations": tuple(entry["operations"])}) for entry in _data()["wrappers"]
    )


def wrapper_declarations() -> str:
    """Global declarations of all but `corellium.api`, whose tags merge into the empty `CorelliumApi`."""
    return "\n".join(_data()["declarations"]) + "\n"

"""A script that reads a record and writes it back must not store our mask in a secret's place."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import orjson

from corellium_bridge.calls._resolve import Call
from corellium_bridge.errors import CallError
from corellium_bridge.masking import MASK

_SPELLINGS = (MASK, "%5Bmasked%5D", "%5bmasked%5d")


def refuse_masked_values(call: Call) -> None:
    """Raises CallError, with the fields' names."""
    places = [*_masked_in(call.params, ""), *(name for name, value in call.query if MASK in value)]
    if _holds_mask(orjson.dumps(call.body).decode()):
        places += _masked_in(call.body, "")
    if call.file and isinstance(call.file.content, bytes) and MASK.encode() in call.file.content:
        places.append("file")
    if places:
        raise CallError(
            f"{call.operation.key} was not sent: {', '.join(f'`{place[:80]}`' for place in places[:10])} holds "
            "the mask that stands for a hidden credential, which would replace the real value. Leave it out, "
            "with a PATCH if need be, or give a new value. To copy a file, pass its artifact.",
            kind="refused",
        )


def _holds_mask(text: str) -> bool:
    return any(spelling in text for spelling in _SPELLINGS)


def _masked_in(value: Any, place: str) -> Iterator[str]:
    if isinstance(value, str) and MASK in unquote(value):
        yield place.lstrip(".") or "body"
    elif isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _masked_in(item, f"{place}.{name}")

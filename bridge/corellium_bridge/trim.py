"""Cuts a JSON value to a budget of tokens, by structure, so that what is left is still JSON and still useful."""

import re
import zlib
from collections.abc import Mapping
from typing import Any, TypeVar

import orjson

K = TypeVar("K")

# Pieces that a BPE tokenizer seldom splits further. Any other byte counts as one.
PIECE = re.compile(rb" ?[A-Z]?[a-z]{1,4}|[A-Z]{1,2}|[0-9]{1,3}|\":\"|\",\"|\":|,\"| {1,8}|.", re.DOTALL)
MOST_BYTES_A_TOKEN = 8
SMALLEST_SHARE = 60
DEEPEST = 24


def estimate_tokens(value: Any) -> int:
    """Errs high for prose and JSON. A real tokenizer would cost a second and 100 MB to load."""
    data = orjson.dumps(value)
    # Random letters look like words but tokenize like noise, which their compressed size shows.
    return max(PIECE.subn(b"", data)[1], len(zlib.compress(data, 1)) - 16)


def fits(value: Any, tokens: int) -> bool:
    size = _size(value)
    return size <= tokens or (size <= tokens * MOST_BYTES_A_TOKEN and estimate_tokens(value) <= tokens)


def fit(value: Any, tokens: int) -> tuple[Any, bool]:
    """The value or a preview of it that says what is missing, and whether it was cut."""
    if fits(value, tokens):
        return value, False
    room = tokens * 3
    while room > SMALLEST_SHARE and not fits(preview := _shrink(value, room, DEEPEST), tokens):
        room = int(room * 0.8)
    return (preview if room > SMALLEST_SHARE else _outline(value)), True


def share(room: int, wants: Mapping[K, int]) -> dict[K, int]:
    """Small wants are met in full, and the large ones split what is left."""
    shares = {}
    for served, key in enumerate(sorted(wants, key=wants.__getitem__)):
        shares[key] = min(wants[key], room // (len(wants) - served))
        room -= shares[key]
    return shares


def _size(value: Any) -> int:
    return len(orjson.dumps(value))


def _shrink(value: Any, room: int, depth: int) -> Any:
    if _size(value) <= max(room, SMALLEST_SHARE):
        return value
    if isinstance(value, str):
        kept = max(room - 30, 20) * len(value) // _size(value)
        head, tail = value[: kept * 3 // 4], value[len(value) - kept // 4 :]
        return f"{head}[… {len(value) - len(head) - len(tail)} characters cut …]{tail}"
    if room < SMALLEST_SHARE or not depth:
        return _outline(value)
    return _shrink_list(value, room, depth) if isinstance(value, list) else _shrink_object(value, room, depth)


def _shrink_list(items: list[Any], room: int, depth: int) -> list[Any]:
    kept: list[Any] = []
    largest = max(room // min(len(items), 3), SMALLEST_SHARE)
    for item in items:
        preview = _shrink(item, largest - 10, depth - 1)
        if (room := room - _size(preview) - 1) < 0 and kept:
            return [*kept, f"[… {len(items) - len(kept)} more of {len(items)} items]"]
        kept.append(preview)
    return kept


def _shrink_object(fields: dict[str, Any], room: int, depth: int) -> dict[str, Any]:
    wants: dict[str, int] = {}
    needed = 0
    for name, item in fields.items():
        size = _size(item)
        if (needed := needed + len(name) + 4 + min(size, SMALLEST_SHARE)) > room:
            break
        wants[name] = size
    shares = share(room - sum(len(name) + 4 for name in wants), wants)
    kept = {name: _shrink(fields[name], shares[name], depth - 1) for name in wants}
    if len(kept) < len(fields):
        kept["…"] = f"{len(fields) - len(kept)} more of {len(fields)} keys"
    return kept


def _outline(value: Any) -> Any:
    for kind, unit in ((list, "items"), (dict, "keys"), (str, "characters")):
        if isinstance(value, kind):
            return f"[… {len(value)} {unit} cut]"
    return value

"""JSON from parties that we don't control."""

import json
from collections.abc import Iterator
from typing import Any

import orjson


def loads(data: bytes | str) -> Any:
    """Parse to values that orjson can write again. Raises ValueError."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        pass
    # JavaScript emits lone surrogates and some servers a BOM. orjson takes neither.
    try:
        lenient = json.loads(data, parse_constant=lambda _: None)
        return orjson.loads(json.dumps(lenient, ensure_ascii=False).encode("utf-8", "replace"))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def deeper_than(value: Any, limit: int) -> bool:
    level = [value]
    for _ in range(limit + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return False
        level = [
            child for item in containers for child in (item.values() if isinstance(item, dict) else item)
        ]
    return True


def fields(value: Any) -> Iterator[tuple[str, Any]]:
    """Every name and value, at any depth."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield from item.items()
            pending.extend(item.values())
        elif isinstance(item, list):
            pending.extend(item)

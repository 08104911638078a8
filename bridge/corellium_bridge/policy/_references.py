"""The things that a call names, and the tenant's records of them."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from corellium_bridge.calls._resolve import Call
from corellium_bridge.errors import CallError
from corellium_bridge.upstream import Upstream
from corellium_spec._kinds import KINDS, OWNERS

_OWNER_ARGUMENTS = {field.lower(): kind for field, kind in OWNERS}

Record = dict[str, Any]


def named_in(call: Call) -> Iterator[tuple[str, str | None, Any]]:
    """Each argument that has a value, the path's first: its name in lower case, its kind if known, its value."""
    kinds = {**_OWNER_ARGUMENTS, **(call.operation.traits.names if call.operation.traits else {})}
    for name, value in (*((name.lower(), value) for name, value in call.params.items()), *call.arguments()):
        if value not in (None, ""):
            yield name, kinds.get(name), value


async def look_up(upstream: Upstream, kind: str, identifier: str) -> Record | None:
    """None if the tenant knows no such thing. It is not masked. Raises CallError."""
    if not (lookup := KINDS[kind].lookup):
        return None
    try:
        found = await upstream.fetch_json("GET", lookup.format(id=as_segment(identifier)))
    except CallError as error:
        if error.status in (400, 404):
            return None
        raise
    if "{id}" in lookup:
        return found if isinstance(found, dict) else None
    return next((record for record in _records_in(found) if record.get("id") == identifier), None)


def owner_of(record: Record) -> tuple[str, Any] | None:
    return next(((kind, record[field]) for field, kind in OWNERS if record.get(field)), None)


def as_segment(identifier: str) -> str:
    """An id from a request's body, made safe to put in a path. httpx would fold a bare `..`."""
    if not identifier.strip(". "):
        raise CallError(f"{identifier[:80]!r} is not an id.", kind="refused")
    return quote(identifier, safe="")


def _records_in(listed: Any) -> Iterator[Record]:
    for item in listed if isinstance(listed, list) else ():
        if isinstance(item, dict):
            yield item
            for value in item.values():
                yield from _records_in(value)

"""CORELLIUM_PROJECTS: all that a call names must belong to a project in reach, and lists show no more."""

import asyncio
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from corellium_bridge._retired_rules import COLLECTION as COLLECTION
from corellium_bridge._retired_rules import FILTERED_LISTS as FILTERED_LISTS
from corellium_bridge._retired_rules import KIND_BY_ARGUMENT as KIND_BY_ARGUMENT
from corellium_bridge._retired_rules import NO_PROJECT_DATA as NO_PROJECT_DATA
from corellium_bridge._retired_rules import OWNER_FIELDS as OWNER_FIELDS
from corellium_bridge._retired_rules import PLACED_BY_BODY as PLACED_BY_BODY
from corellium_bridge.calls._resolve import Call
from corellium_bridge.calls._routes import SEPARATOR
from corellium_bridge.errors import CallError
from corellium_bridge.masking import UUID
from corellium_bridge.policy._references import look_up, named_in, owner_of
from corellium_bridge.upstream import Upstream
from corellium_spec._kinds import ID_LIKE, KINDS, NOT_IDS, PROJECT_LIST
from corellium_spec._traits import Traits

_URL = re.compile(r"https?://")
_PROSE = frozenset({"name", "label", "text", "message", "value"})
_PAGE = {"offset": 0, "limit": 100}
_LARGEST_PAGE = 1000


class Scope:
    """One run's view. Owners are looked up once a run, so a device that moves is noticed by the next."""

    def __init__(
        self, projects: frozenset[str], upstream: Upstream, within: frozenset[str] | None = None
    ) -> None:
        self._listed = projects
        self._within = within or projects
        self._upstream = upstream
        self._ids: frozenset[str] | None = None
        self._ids_lock = asyncio.Lock()
        self._in_reach: set[tuple[str, str]] = set()

    async def admit(self, call: Call) -> Call:
        """The call to send in its place. Raises CallError."""
        key, traits = call.operation.key, call.operation.traits
        if not call.operation.reviewed or traits is None:
            raise _refused(f"{key} is unreviewed, so its project cannot be told")
        if not _is_placed(call, traits):
            raise _refused(f"{key} is not tied to one project")
        for kind, identifier in list(_references(call)):
            if not await self._reaches(kind, identifier):
                raise _refused(f"The {kind} {str(identifier)[:80]!r} is not in a project within reach")
        if not traits.listed_by:
            return call
        await self._project_ids()
        return _widened(call)

    def filter(self, call: Call, answer: Any) -> Any:
        if (sieve := self.sieve(call)) is not None:
            self.note_listed(call, answer := sieve(answer))
        return answer

    def sieve(self, call: Call) -> Callable[[Any], Any] | None:
        """What filters this call's answer, if it is a list. It can be pickled."""
        traits = call.operation.traits
        if traits is None or not traits.listed_by:
            return None
        return partial(_within, call.operation.key, traits.listed_by, self._ids or frozenset(), call.page)

    def note_listed(self, call: Call, kept: Any) -> None:
        """What passed the sieve needs no look-up."""
        kinds = [name for name, kind in KINDS.items() if kind.lookup == f"{call.operation.path}/{{id}}"]
        if isinstance(kept, list) and self.sieve(call):
            ids = [str(item.get("id")) for item in kept if isinstance(item, dict)]
            self._in_reach.update((kind, identifier) for kind in kinds for identifier in ids)

    async def _reaches(self, kind: str, identifier: Any) -> bool:
        if not isinstance(identifier, str) or SEPARATOR.search(identifier):
            return False
        projects = await self._project_ids()
        if kind == "project":
            return identifier in projects
        if (kind, identifier) not in self._in_reach:
            owner = owner_of(await look_up(self._upstream, kind, identifier) or {})
            if owner is None or owner[0] == kind or not await self._reaches(*owner):
                return False
            self._in_reach.add((kind, identifier))
        return True

    async def _project_ids(self) -> frozenset[str]:
        async with self._ids_lock:
            if self._ids is None:
                answer = await self._upstream.fetch_json("GET", PROJECT_LIST)
                known = [(str(p.get("id")), str(p.get("name"))) for p in answer or () if isinstance(p, dict)]
                if missing := sorted(self._listed.difference(*known)):
                    raise CallError(
                        f"CORELLIUM_PROJECTS names {', '.join(map(repr, missing))}, but this token sees no project "
                        "with that id or exact name. The operator must correct the setting.",
                        kind="refused",
                    )
                self._ids = frozenset(
                    pair[0]
                    for pair in known
                    if self._listed.intersection(pair) and self._within.intersection(pair)
                )
            return self._ids


def _is_placed(call: Call, traits: Traits) -> bool:
    if traits.placed_by:
        return isinstance(call.body, dict) and any(call.body.get(field) for field in traits.placed_by)
    in_path = (KINDS.get(traits.names[name.lower()]) for name in call.params)
    return any(kind and kind.placed for kind in in_path) or bool(traits.listed_by) or traits.projectless


def _references(call: Call) -> Iterator[tuple[str, Any]]:
    """Raises CallError for an id that belongs to no one project, or that the review does not know."""
    for name, kind, value in named_in(call):
        if kind in NOT_IDS or (kind == "image or url" and _URL.match(str(value))):
            continue
        if kind is not None and KINDS[kind].placed:
            yield kind, value
        elif kind is not None or _may_be_an_id(name, value):
            raise _refused(f"The project of `{name[:80]}` cannot be told")


def _may_be_an_id(name: str, value: Any) -> bool:
    texts = [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]
    return name not in _PROSE and any(ID_LIKE.search(name) or UUID.fullmatch(text) for text in texts)


def _widened(call: Call) -> Call:
    """A list narrowed to other fields could not be filtered, and one cut into pages would have holes."""
    query = tuple(pair for pair in call.query if not pair[0].startswith("returnAttr"))
    if not _PAGE.keys() <= {parameter.name for parameter in call.operation.parameters}:
        return replace(call, query=query)
    offset, limit = (str(dict(query).get(name, default)) for name, default in _PAGE.items())
    if not re.fullmatch(r"[0-9]{1,9} [1-9][0-9]{0,3}", f"{offset} {limit}") or int(limit) > _LARGEST_PAGE:
        raise CallError(f"`offset` is a whole number from 0, and `limit` one from 1 to {_LARGEST_PAGE}.")
    whole = (*(pair for pair in query if pair[0] not in _PAGE), ("limit", str(_LARGEST_PAGE)))
    return replace(call, query=whole, page=(int(offset), int(limit)))


def _within(key: str, field: str, projects: frozenset[str], page: tuple[int, int] | None, answer: Any) -> Any:
    is_paged = page is not None and isinstance(answer, dict)
    items = answer.get("results") if is_paged else answer
    if not isinstance(items, list):
        raise _refused(f"{key} did not answer with a list that could be filtered")
    kept = [item for item in items if str(item.get(field) if isinstance(item, dict) else item) in projects]
    if page is None or not is_paged:
        return kept
    if answer.get("hasMore"):
        raise _refused(
            f"{key} has over {_LARGEST_PAGE} entries, so use its v1 twin: pages cannot be filtered"
        )
    offset, limit = page
    shown = kept[offset : offset + limit]
    counts = {"count": len(shown), "total": len(kept), "limit": limit, "offset": offset}
    return {"results": shown, **counts, "hasMore": offset + limit < len(kept)}


def _refused(reason: str) -> CallError:
    return CallError(
        f"{reason}, and the operator has set CORELLIUM_PROJECTS. No argument lifts that.", kind="refused"
    )

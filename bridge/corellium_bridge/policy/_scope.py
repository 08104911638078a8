"""CORELLIUM_PROJECTS: all that a call names must belong to a project in reach, and lists show no more."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from corellium_bridge.calls._resolve import Call
from corellium_bridge.calls._routes import SEPARATOR
from corellium_bridge.errors import CallError
from corellium_bridge.policy._circumstances import as_segment
from corellium_bridge.upstream import Upstream

KIND_BY_ARGUMENT = {
    "project": "project",
    "projectid": "project",
    "instance": "instance",
    "instanceid": "instance",
    "snapshot": "snapshot",
    "snapshotid": "snapshot",
    "image": "image",
    "imageid": "image",
    "wordlistid": "image",
    "hookid": "hook",
}
COLLECTION = {
    "instance": "/v1/instances",
    "snapshot": "/v1/snapshots",
    "image": "/v1/images",
    "hook": "/v1/hooks",
}
OWNER_FIELDS = (("project", "project"), ("instance", "instance"), ("instanceId", "instance"))
# The field of each item that names its project.
FILTERED_LISTS = {
    "GET /v1/projects": "id",
    "GET /v1/instances": "project",
    "GET /v1/images": "project",
    "GET /v1/roles": "project",
}
# The body field that places what these create.
PLACED_BY_BODY = {
    "POST /v1/instances": ("project",),
    "POST /v1/images": ("project", "instance"),
    "POST /v1/webplayer": ("instanceId",),
}
NO_PROJECT_DATA = frozenset({"GET /v1/ready", "GET /v1/models", "GET /v1/models/{model}/software"})


class Scope:
    """One run's view. Owners are looked up once a run, so a device that moves is noticed by the next."""

    def __init__(self, projects: frozenset[str], upstream: Upstream) -> None:
        self._listed = projects
        self._upstream = upstream
        self._ids: frozenset[str] | None = None
        self._ids_lock = asyncio.Lock()
        self._in_reach: set[tuple[str, str]] = set()

    async def admit(self, call: Call) -> Call:
        """The call to send in its place. Raises CallError."""
        key = call.operation.key
        if not call.operation.reviewed:
            raise _refused(f"{key} is unreviewed, so its project cannot be told")
        if not _is_placed(call):
            raise _refused(f"{key} is not tied to one project")
        for kind, identifier in _references(call):
            if not await self._reaches(kind, identifier):
                raise _refused(f"The {kind} {str(identifier)[:80]!r} is not in a project within reach")
        if key not in FILTERED_LISTS:
            return call
        await self._project_ids()
        # A list narrowed to other fields could not be filtered.
        return replace(call, query=tuple(pair for pair in call.query if not pair[0].startswith("returnAttr")))

    def filter(self, call: Call, answer: Any) -> Any:
        if (sieve := self.sieve(call)) is not None:
            self.note_listed(call, answer := sieve(answer))
        return answer

    def sieve(self, call: Call) -> Callable[[Any], Any] | None:
        """What filters this call's answer, if it is a list. It can be pickled."""
        key = call.operation.key
        return partial(_within, key, self._ids or frozenset()) if key in FILTERED_LISTS else None

    def note_listed(self, call: Call, kept: Any) -> None:
        """A device that passed the sieve needs no look-up."""
        if call.operation.key == "GET /v1/instances":
            self._in_reach.update(
                ("instance", str(item.get("id"))) for item in kept if isinstance(item, dict)
            )

    async def _reaches(self, kind: str, identifier: Any) -> bool:
        if not isinstance(identifier, str) or SEPARATOR.search(identifier):
            return False
        if kind == "project":
            return identifier in self._listed or identifier in await self._project_ids()
        if (kind, identifier) not in self._in_reach:
            owner = await self._owner(kind, identifier)
            if owner is None or owner[0] == kind or not await self._reaches(*owner):
                return False
            self._in_reach.add((kind, identifier))
        return True

    async def _owner(self, kind: str, identifier: str) -> tuple[str, Any] | None:
        try:
            found = await self._upstream.fetch_json("GET", f"{COLLECTION[kind]}/{as_segment(identifier)}")
        except CallError as error:
            if error.status in (400, 404):
                return None
            raise
        fields = found if isinstance(found, dict) else {}
        return next(((owner, fields[field]) for field, owner in OWNER_FIELDS if fields.get(field)), None)

    async def _project_ids(self) -> frozenset[str]:
        async with self._ids_lock:
            if self._ids is None:
                projects = await self._upstream.fetch_json("GET", "/v1/projects")
                named = (p for p in projects or () if isinstance(p, dict) and p.get("name") in self._listed)
                self._ids = self._listed | {str(project.get("id")) for project in named}
            return self._ids


def _within(key: str, projects: frozenset[str], answer: Any) -> list[Any]:
    if not isinstance(answer, list):
        raise _refused(f"{key} did not answer with a list that could be filtered")
    field = FILTERED_LISTS[key]
    return [item for item in answer if str(item.get(field) if isinstance(item, dict) else item) in projects]


def _is_placed(call: Call) -> bool:
    key = call.operation.key
    if key in PLACED_BY_BODY:
        return isinstance(call.body, dict) and any(call.body.get(field) for field in PLACED_BY_BODY[key])
    by_path = any(name.lower() in KIND_BY_ARGUMENT for name in call.params)
    return by_path or key in FILTERED_LISTS or key in NO_PROJECT_DATA


def _references(call: Call) -> Iterator[tuple[str, Any]]:
    in_path = ((name.lower(), value) for name, value in call.params.items())
    for name, value in (*in_path, *call.arguments()):
        if name in KIND_BY_ARGUMENT and value not in (None, ""):
            yield KIND_BY_ARGUMENT[name], value


def _refused(reason: str) -> CallError:
    return CallError(
        f"{reason}, and the operator has set CORELLIUM_PROJECTS. No argument lifts that.", kind="refused"
    )

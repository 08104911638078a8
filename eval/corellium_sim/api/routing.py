"""The table of routes, and what a handler is given."""

import re
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import unquote

import anyio.lowlevel
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from corellium_sim.content import Content, Spool
from corellium_sim.device import Device
from corellium_sim.errors import Json, Refusal, not_found, user_error
from corellium_sim.records import Project
from corellium_sim.tenant import Tenant

T = TypeVar("T")
Handler = TypeVar("Handler", bound=Callable[["Call"], object])

INSTANCE = "/v1/instances/{instanceId}"


@dataclass
class Call:
    tenant: Tenant
    request: Request
    params: dict[str, str]
    json: Any = None

    @property
    def query(self) -> Mapping[str, str]:
        return self.request.query_params

    @property
    def body(self) -> Json:
        if self.json is not None and not isinstance(self.json, dict):
            raise user_error("The body must be a JSON object")
        return self.json or {}

    @property
    def _user(self) -> Json | None:
        return self.tenant.user_of(self.request.headers.get("authorization", "").removeprefix("Bearer "))

    @property
    def device(self) -> Device:
        return find(self.tenant.devices, self.params["instanceId"], "Instance")

    @property
    def running_device(self) -> Device:
        self.device.require_on()
        return self.device

    @property
    def project(self) -> Project:
        return find(self.tenant.projects, self.params["projectId"], "Project")

    def required(self, name: str, kind: type[T]) -> T:
        value = self.optional(name, kind)
        if value is None or value == "":
            raise Refusal(400, "ValidationError", f"{name} is required", field=name)
        return value

    def optional(self, name: str, kind: type[T]) -> T | None:
        value = self.body.get(name)
        if value is not None and not isinstance(value, kind):
            raise Refusal(400, "ValidationError", f"{name} has the wrong type", field=name)
        return value

    def count(self, name: str, default: int) -> int:
        """A query parameter that is a whole number."""
        text = self.query.get(name, str(default))
        if not text.isdecimal():
            raise user_error(f"{name} must be a whole number", name)
        return int(text)

    def wrapped_page(self, items: list[Json]) -> Json:
        offset, limit = self.count("offset", 0), self.count("limit", 100)
        results = items[offset:][:limit]
        return {
            "results": results,
            "count": len(results),
            "total": len(items),
            "limit": limit,
            "offset": offset,
        }

    async def upload(self) -> Content:
        spool = Spool()
        async for chunk in self.request.stream():
            spool.write(chunk)
        return spool.finish()


@dataclass(frozen=True)
class Route:
    key: str
    pattern: re.Pattern[str]
    handler: Callable[[Call], object]
    status: int
    public: bool
    streams: bool


ROUTES: dict[str, list[Route]] = {}


def route(
    key: str, status: int = 200, public: bool = False, streams: bool = False
) -> Callable[[Handler], Handler]:
    """Registers a handler for `METHOD /path`, where `~` stands for a device's path.

    It returns JSON, a Response, or None for 204. One that `streams` reads the body itself.
    """
    method, template = key.replace("~", INSTANCE).split()
    pattern = re.sub(r"\\\{(\w+)\\\}", _parameter_pattern, re.escape(template))

    def register(handler: Handler) -> Handler:
        # As forgiving as Express, so that a guard in front of it cannot count on a 404.
        compiled = re.compile(f"{pattern}/?", re.IGNORECASE)
        entry = Route(f"{method} {template}", compiled, handler, status, public, streams)
        ROUTES.setdefault(method, []).append(entry)
        return handler

    return register


def _parameter_pattern(match: re.Match[str]) -> str:
    return f"(?P<{match[1]}>{'.+' if match[1] == 'filePath' else '[^/]+'})"


def resolve(method: str, raw_path: str) -> tuple[Route | None, dict[str, str]]:
    for entry in ROUTES.get(method, ()):
        if match := entry.pattern.fullmatch(raw_path):
            return entry, {name: unquote(value) for name, value in match.groupdict().items()}
    return None, {}


def find(table: Mapping[str, T], identifier: str, kind: str) -> T:
    if identifier not in table:
        raise not_found(kind, identifier)
    return table[identifier]


def download(content: Content, media_type: str = "application/octet-stream") -> Response:
    async def chunks() -> AsyncIterator[bytes]:
        for chunk in content.chunks():
            yield chunk
            await anyio.lowlevel.checkpoint()  # lets other requests in, and a hang-up be noticed

    return StreamingResponse(chunks(), headers={"content-length": str(content.size)}, media_type=media_type)

"""What a spec says about the API before any review, and how that is stored."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from corellium_spec.model import Body, Parameter, Schema, SpecError

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    operation_id: str | None = None
    tag: str | None = None
    summary: str | None = None
    """The tenant's own words. The built-in facts have none."""
    parameters: tuple[Parameter, ...] = ()
    body: Body | None = None
    response: Schema | None = None
    response_media_types: tuple[str, ...] = ()


@dataclass(frozen=True)
class Facts:
    source: str
    routes: tuple[Route, ...]
    schemas: Mapping[str, Schema]


def dumps(facts: Facts) -> str:
    """JSON with one route or schema a line, so that a diff shows which ones changed."""
    routes = [_route_to_json(route) for route in facts.routes]
    schemas = dict(sorted(facts.schemas.items()))
    route_lines = _lines(map(_compact, routes))
    schema_lines = _lines(f"{_compact(name)}:{_compact(schema)}" for name, schema in schemas.items())
    return (
        f'{{"version":{FORMAT_VERSION},\n'
        f'"source":{_compact(facts.source)},\n'
        f'"sha256":"{_digest(routes, schemas)}",\n'
        f'"routes":[{route_lines}],\n'
        f'"schemas":{{{schema_lines}}}}}\n'
    )


def loads(data: bytes) -> Facts:
    """Raises `SpecError` with a phrase that completes "the file ..."."""
    try:
        stored = json.loads(data)
        version = stored["version"]
        if version > FORMAT_VERSION:
            raise SpecError(f"has format version {version}, but this release reads only {FORMAT_VERSION}")
        if version != FORMAT_VERSION or stored["sha256"] != _digest(stored["routes"], stored["schemas"]):
            raise SpecError("is damaged: its content does not match its checksum")
        return Facts(stored["source"], tuple(map(_route_from_json, stored["routes"])), stored["schemas"])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise SpecError("is damaged, or was not written by `corellium-mcp spec pull`") from error


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _lines(items: Iterable[str]) -> str:
    return "\n" + ",\n".join(items) + "\n"


def _digest(routes: object, schemas: object) -> str:
    return hashlib.sha256(_compact([routes, schemas]).encode()).hexdigest()


def _route_to_json(route: Route) -> dict[str, Any]:
    body = route.body
    fields = {
        "route": f"{route.method} {route.path}",
        "id": route.operation_id,
        "tag": route.tag,
        "summary": route.summary,
        "parameters": [
            {"name": each.name, "in": each.location, "required": each.required, "schema": each.schema}
            for each in route.parameters
        ],
        "body": body and {"media": body.media_types, "required": body.required, "schema": body.schema},
        "response": route.response,
        "responseMedia": list(route.response_media_types),
    }
    return {name: value for name, value in fields.items() if value not in (None, [])}


def _route_from_json(stored: Mapping[str, Any]) -> Route:
    method, path = stored["route"].split(" ")
    body = stored.get("body")
    return Route(
        method=method,
        path=path,
        operation_id=stored.get("id"),
        tag=stored.get("tag"),
        summary=stored.get("summary"),
        parameters=tuple(
            Parameter(each["name"], each["in"], each["required"], each["schema"])
            for each in stored.get("parameters", ())
        ),
        body=Body(tuple(body["media"]), body["required"], body["schema"]) if body else None,
        response=stored.get("response"),
        response_media_types=tuple(stored.get("responseMedia", ())),
    )

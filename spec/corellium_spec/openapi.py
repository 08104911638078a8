"""Reads the facts out of an OpenAPI 3 document, which may be sloppy, broken or hostile."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from corellium_spec import templates
from corellium_spec.facts import Facts, Route
from corellium_spec.model import Body, Parameter, Schema, SpecError
from corellium_spec.schema_reader import MAX_TEXT, SchemaReader, is_name, mapping, sequence

MAX_ROUTES = 5_000
_METHODS = ("get", "head", "post", "put", "patch", "delete")
_MEDIA_TYPE = re.compile(r"[\w.+*-]{1,80}/[\w.+*-]{1,80}", re.ASCII)


def read_openapi(document: object) -> Facts:
    """`document` is parsed JSON. Raises `SpecError` if it cannot be used."""
    try:
        return _read_document(mapping(document))
    except SpecError as error:
        raise SpecError(f"The OpenAPI document cannot be used: {error}.") from None


def _read_document(document: Mapping[str, Any]) -> Facts:
    if not str(document.get("openapi")).startswith("3."):
        raise SpecError('it is not a JSON object with an "openapi" version of 3.x')
    reader = SchemaReader(document)
    routes: dict[str, Route] = {}
    for route in _routes(document, reader):
        routes.setdefault(templates.shape(route.method, route.path), route)
        if len(routes) > MAX_ROUTES:
            raise SpecError(f"it has more than {MAX_ROUTES:,} operations")
    if not routes:
        raise SpecError('it has no operations under "paths"')
    info = mapping(document.get("info"))
    return Facts(
        source=" ".join(filter(None, (_line(info.get("title")), _line(info.get("version"))))),
        routes=tuple(sorted(routes.values(), key=lambda route: (route.path, route.method))),
        schemas=reader.named_schemas(),
    )


def _routes(document: Mapping[str, Any], reader: SchemaReader) -> Iterator[Route]:
    for spelled, node in mapping(document.get("paths")).items():
        if spelled.startswith("x-"):
            continue
        path, item = templates.normalise(spelled), reader.follow(node)
        for method in _METHODS:
            if method not in item:
                continue
            try:
                yield _route(method.upper(), path, item, reader)
            except SpecError as error:
                raise SpecError(f"in {method.upper()} {path}, {error}") from None


def _route(method: str, path: str, item: Mapping[str, Any], reader: SchemaReader) -> Route:
    operation = item[method.lower()]
    if not isinstance(operation, Mapping):
        raise SpecError("the operation is not an object")
    reader.spend(operation)
    listed = sequence(item.get("parameters")) + sequence(operation.get("parameters"))
    response_media_types, response = _response(mapping(operation.get("responses")), reader)
    return Route(
        method=method,
        path=path,
        operation_id=_line(operation.get("operationId")),
        tag=_line(next(iter(sequence(operation.get("tags"))), None)),
        summary=_line(operation.get("summary")),
        parameters=_parameters(path, listed, reader),
        body=_body(reader.follow(operation.get("requestBody")), reader),
        response=response,
        response_media_types=response_media_types,
    )


def _parameters(path: str, listed: list[Any], reader: SchemaReader) -> tuple[Parameter, ...]:
    """The template decides which path parameters there are; the document only gives their types."""
    found = {
        ("path", name): Parameter(name, "path", True, {"type": "string"})
        for name in templates.parameter_names(path)
    }
    for node in listed:
        for parameter in _unwrapped(reader.follow(node), reader):
            key = (parameter.location, parameter.name)
            if parameter.location != "path" or key in found:
                found[key] = parameter
    return tuple(found.values())


def _unwrapped(raw: Mapping[str, Any], reader: SchemaReader) -> Iterator[Parameter]:
    """The parameter itself, or the fields of a query object, which go on the wire one by one."""
    name, location = raw.get("name", ""), raw.get("in")
    if not name or not is_name(name) or location not in ("path", "query", "header"):
        return
    if location == "query" and raw.get("style", "form") == "form" and raw.get("explode", True):
        wrapper = _wrapper(raw.get("schema"), reader)
        needed = {each for each in sequence(wrapper.get("required")) if is_name(each)}
        for field, node in mapping(wrapper.get("properties")).items():
            if is_name(field):
                yield Parameter(field, "query", field in needed, reader.read(node))
        if wrapper.get("properties"):
            return
    required = location == "path" or raw.get("required") is True
    yield Parameter(name, location, required, reader.read(raw.get("schema")) or {"type": "string"})


def _wrapper(schema: object, reader: SchemaReader) -> Mapping[str, Any]:
    try:
        return reader.follow(schema)
    except SpecError:
        return {}  # As everywhere, a schema that leads nowhere only loosens a type.


def _body(raw: Mapping[str, Any], reader: SchemaReader) -> Body | None:
    media_types, schema = _content(raw, reader)
    return Body(media_types, raw.get("required") is True, schema or {}) if media_types else None


def _response(responses: Mapping[str, Any], reader: SchemaReader) -> tuple[tuple[str, ...], Schema | None]:
    # A 204 has no body, whatever the document puts on it.
    successes = sorted(status for status in responses if status.startswith("2") and status != "204")
    for status in successes:
        media_types, schema = _content(reader.follow(responses[status]), reader)
        if media_types:
            return media_types, schema
    # With no success listed at all, the reply is unknown rather than empty.
    return (), None if successes or "204" in responses else {}


def _content(raw: Mapping[str, Any], reader: SchemaReader) -> tuple[tuple[str, ...], Schema | None]:
    """The media types, and the schema of the JSON one or else of the first."""
    content = {}
    for spelled, node in mapping(raw.get("content")).items():
        if _MEDIA_TYPE.fullmatch(media_type := spelled.partition(";")[0].strip().lower()):
            content[media_type] = node
    if not content:
        return (), None
    chosen = content.get("application/json", next(iter(content.values())))
    return tuple(content), reader.read(mapping(chosen).get("schema"))


def _line(value: object) -> str | None:
    """A document's text as one short printable line."""
    if not isinstance(value, str):
        return None
    printable = "".join(character if character.isprintable() else " " for character in value[:MAX_TEXT])
    return " ".join(printable.split()) or None

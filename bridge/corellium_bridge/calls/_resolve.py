"""From what a script asked for to the one call that is judged and then sent."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlencode

import orjson
from rapidfuzz import fuzz, process, utils

from corellium_bridge import jsonio
from corellium_bridge._retired_rules import TAKES_A_FORM as TAKES_A_FORM
from corellium_bridge.calls._messages import ApiCall, Request, ResponseType, Source
from corellium_bridge.calls._routes import Routes, spell
from corellium_bridge.config import Limits
from corellium_bridge.errors import CallError, over_limit
from corellium_spec.model import Catalog, Operation
from corellium_spec.templates import PLACEHOLDER

# The bridge sets every other header. Range is absent on purpose: pieces of a file would escape sealing.
SCRIPT_HEADERS = frozenset({"accept", "accept-language"})
HEADER_VALUE = re.compile(r"[!-~]([ -~]{0,510}[!-~])?")
FIELD_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*")
RAW = "application/octet-stream"
MULTIPART = "multipart/form-data"
MAX_QUERY_BYTES = 16_384


@dataclass(frozen=True)
class File:
    """The data of an upload."""

    content: bytes | Source
    form_filename: str | None = None
    """Set when it goes as a multipart form, whose other fields are the call's body."""


@dataclass(frozen=True)
class Call:
    operation: Operation
    params: dict[str, str]
    path: str
    query: tuple[tuple[str, str], ...] = ()
    headers: tuple[tuple[str, str], ...] = ()
    body: Any = None
    file: File | None = None
    response_type: ResponseType | None = None
    download: str | None = None
    name: str | None = None
    page: tuple[int, int] | None = None
    """The offset and limit that the script asked for, if the host cuts the page itself."""

    def arguments(self) -> Iterator[tuple[str, Any]]:
        """All that a tenant might read as an argument, by lower-case name, wherever it was put."""
        for name, value in (*self.query, *jsonio.fields(self.body)):
            for word in re.findall(r"[^\s\[\].]+", name.lower()):
                yield word, value


class Resolver:
    def __init__(self, catalog: Catalog, limits: Limits) -> None:
        self._catalog = catalog
        self._limits = limits
        self._routes = Routes(catalog)

    def resolve(self, request: Request, payload: bytes = b"") -> Call:
        """Raises CallError."""
        path, _, inline_query = request.path.strip().partition("?")
        operation, params = self._routes.find(request.method.strip().upper(), path)
        self._check_depth(request.query)
        query = (*parse_qsl(inline_query, keep_blank_values=True), *_pairs(request.query or {}))
        if query and len(urlencode(query)) > MAX_QUERY_BYTES:
            raise CallError(f"The query is over {MAX_QUERY_BYTES} bytes. Split the call.", kind="limit")
        body, file = self._content(operation, request, payload)
        if request.download and not (operation.traits and operation.traits.gives == "download"):
            raise CallError(
                f"`download` goes with a reviewed *-authorize operation, not with {operation.key}."
            )
        call = Call(
            operation=operation,
            params=params,
            path=spell(operation, params),
            query=query,
            headers=_headers(request.headers or {}),
            body=body,
            file=file,
            response_type=request.response_type,
            download=request.download,
            name=request.name,
        )
        if any(name == "_method" for name, _ in call.arguments()):
            raise CallError("`_method` cannot override the method. Call the method you mean.", kind="refused")
        return call

    def request_for(self, call: ApiCall) -> Request:
        """What `corellium.api.<tag>.<name>(params)` stands for."""
        operation = self._catalog.by_member.get(call.member)
        if operation is None:
            nearest = _nearest(call.member, [each.member for each in self._catalog.operations])
            raise CallError(f"There is no corellium.api.{call.member}. Did you mean corellium.api.{nearest}?")
        given = {name: value for name, value in (call.params or {}).items() if value is not None}
        in_path = PLACEHOLDER.findall(operation.path)
        in_query = [p for p in operation.parameters if p.location == "query"]
        known = [*in_path, *(p.name for p in in_query)]
        rest = {name: value for name, value in given.items() if name not in known}
        for name in (*in_path, *(p.name for p in in_query if p.required)):
            if given.get(name, "") == "":
                hint = f" Rename `{_nearest(name, list(rest))}` if that is it." if rest else ""
                raise CallError(f"corellium.api.{call.member} needs `{name}` ({operation.key}).{hint}")
        if rest and operation.method == "GET":
            unknown = next(iter(rest))
            hint = f"Did you mean `{_nearest(unknown, known)}`?" if known else "It takes none."
            raise CallError(f"corellium.api.{call.member} has no parameter `{unknown}`. {hint}")
        return Request(
            method=operation.method,
            path=spell(operation, {name: _text(given[name]) for name in in_path}),
            query={p.name: given[p.name] for p in in_query if p.name in given},
            body=self._body_for(operation, given, rest),
            upload=call.upload,
        )

    def _body_for(self, operation: Operation, given: dict[str, Any], rest: dict[str, Any]) -> Any:
        if list(rest) == ["body"]:
            return rest["body"]
        if not rest:
            return None
        schema = self._catalog.resolve(operation.body.schema) if operation.body else {}
        # Some bodies repeat a path parameter, as MATRIX does instanceId.
        return {name: given[name] for name in schema.get("properties", ()) if name in given} | rest

    def _content(self, operation: Operation, request: Request, payload: bytes) -> tuple[Any, File | None]:
        self._check_depth(request.body)
        media_types = operation.body.media_types if operation.body else ()
        upload, body = request.upload, request.body
        if upload is None and RAW in media_types and body is not None:
            return None, File(body.encode() if isinstance(body, str) else orjson.dumps(body))
        if upload is None:
            return self._json_body(operation, body), None
        content = upload.source or payload
        if MULTIPART in media_types or (operation.traits and operation.traits.form):
            form = upload.multipart
            fields = form.fields if form else body if isinstance(body, dict) else {}
            return _form_fields(fields), File(content, (form and form.filename) or "file")
        if RAW in media_types:
            return None, File(content)
        if isinstance(content, bytes) and upload.multipart is None:
            return self._json_body(operation, content), None
        raise CallError(f"{operation.key} takes JSON, not a file.")

    def _json_body(self, operation: Operation, body: Any) -> Any:
        # Text is parsed and written anew, so that the tenant cannot read it differently than we did.
        while isinstance(body, str | bytes):
            try:
                body = jsonio.loads(body) if body else None
            except ValueError:
                raise CallError(
                    f"{operation.key} takes JSON, and the body is other text. Pass an object."
                ) from None
            self._check_depth(body)
        if operation.method == "GET" and body is not None:
            if body:
                raise CallError("A GET has no body. Pass these as `query`.")
            return None
        return body

    def _check_depth(self, value: Any) -> None:
        if jsonio.deeper_than(value, self._limits.json_depth):
            raise over_limit("The request's nesting", "json_depth", self._limits.json_depth, "Flatten it.")


def _pairs(query: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in query.items():
        for item in value if isinstance(value, list) else [value]:
            if item is not None:
                yield name, _text(item)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _headers(headers: dict[str, Any]) -> tuple[tuple[str, str], ...]:
    kept = {
        name.lower(): _text(value).strip()
        for name, value in headers.items()
        if name.lower() in SCRIPT_HEADERS
    }
    for name, value in kept.items():
        if not HEADER_VALUE.fullmatch(value):
            raise CallError(f"The {name} header must be one short line of ASCII.")
    return tuple(kept.items())


def _form_fields(fields: dict[str, Any]) -> dict[str, str]:
    for name in fields:
        if not FIELD_NAME.fullmatch(name):
            raise CallError(f"{name[:80]!r} cannot name a form field. Use letters and digits.")
    return {name: _text(value) for name, value in fields.items() if value is not None}


def _nearest(word: str, choices: list[str]) -> str:
    found = process.extractOne(word[:200], choices, scorer=fuzz.WRatio, processor=utils.default_process)
    return str(found[0]) if found else choices[0]

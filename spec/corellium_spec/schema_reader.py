"""Reduces an OpenAPI document's schemas to the few keywords that the catalog uses.

The result holds no prose and no examples, every keyword has the type that JSON Schema gives it, and every
`$ref` leads to a named schema. A keyword that makes no sense is dropped, which only loosens a type.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any
from urllib.parse import unquote

from corellium_spec.model import REF_PREFIX, Schema, SpecError, referenced_name

MAX_DEPTH = 40
MAX_NODES = 200_000
MAX_TEXT = 200
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def is_name(value: object) -> bool:
    """Whether a document's text is fit to be shown as a name or a literal, on one line."""
    return isinstance(value, str) and len(value) <= MAX_TEXT and value.isprintable()


class SchemaReader:
    def __init__(self, document: Mapping[str, Any]) -> None:
        self._document = document
        self._named = mapping(mapping(document.get("components")).get("schemas"))
        self._wanted: list[str] = []
        self._seen: set[str] = set()
        self._nodes = 0

    def follow(self, node: object) -> Mapping[str, Any]:
        """The object behind a path item, parameter, body or response that may be a `$ref`."""
        for _ in range(MAX_DEPTH):
            self.spend(mapping(node))
            if "$ref" not in mapping(node):
                return mapping(node)
            reference = mapping(node)["$ref"]
            if (node := self._target(reference)) is None:
                raise SpecError(f"the reference {str(reference)[:MAX_TEXT]!r} leads nowhere in the document")
        raise SpecError("its references go round in a circle")

    def read(self, node: object, depth: int = 0) -> Schema:
        if depth > MAX_DEPTH:
            raise SpecError(f"a schema is nested more than {MAX_DEPTH} levels deep")
        raw = mapping(node)
        self.spend(raw)
        if "$ref" in raw:
            schema = self._reference(raw["$ref"], depth)
        else:
            schema = _scalar_keywords(raw) | self._nested_keywords(raw, depth + 1)
        if raw.get("nullable") is True or "null" in sequence(raw.get("type")):
            schema["nullable"] = True
        return schema

    def spend(self, node: Mapping[str, Any]) -> None:
        """Count the work of reading `node`: references let a small document unfold into a vast one."""
        self._nodes += 1 + sum(len(each) if isinstance(each, list | dict) else 1 for each in node.values())
        if self._nodes > MAX_NODES:
            raise SpecError(f"it unfolds into more than {MAX_NODES:,} parts")

    def named_schemas(self) -> dict[str, Schema]:
        """Every named schema that what was read so far refers to, directly or not."""
        schemas = {}
        while self._wanted:
            name = self._wanted.pop()
            schemas[name] = self.read(self._named[name])
        return schemas | {name: {} for name in _circular(schemas)}

    def _reference(self, reference: object, depth: int) -> dict[str, Any]:
        name = _unescape(str(reference).removeprefix(REF_PREFIX))
        if not (str(reference).startswith(REF_PREFIX) and name in self._named and is_name(name)):
            return dict(self.read(self._target(reference), depth + 1))
        if name not in self._seen:
            self._seen.add(name)
            self._wanted.append(name)
        return {"$ref": REF_PREFIX + name}

    def _target(self, reference: object) -> object:
        """Only pointers into the document are followed: nothing is fetched or opened."""
        if not isinstance(reference, str) or not reference.startswith("#/"):
            return None
        node: object = self._document
        for step in reference.split("/")[1:]:
            node = mapping(node).get(_unescape(step))
        return node

    def _nested_keywords(self, raw: Mapping[str, Any], depth: int) -> dict[str, Any]:
        schema: dict[str, Any] = {}
        if fields := {name: node for name, node in mapping(raw.get("properties")).items() if is_name(name)}:
            schema["type"] = "object"
            schema["properties"] = {name: self.read(node, depth) for name, node in fields.items()}
        if required := [name for name in sequence(raw.get("required")) if is_name(name)]:
            schema["required"] = required
        if mapping(raw.get("additionalProperties")):
            schema["additionalProperties"] = self.read(raw["additionalProperties"], depth)
        if isinstance(raw.get("items"), Mapping):
            schema["type"] = "array"
            schema["items"] = self.read(raw["items"], depth)
        # Real replies often fit several alternatives, so `oneOf` is read as `anyOf`.
        if choices := sequence(raw.get("anyOf")) + sequence(raw.get("oneOf")):
            schema["anyOf"] = [self.read(choice, depth) for choice in choices]
        if parts := sequence(raw.get("allOf")):
            schema["allOf"] = [self.read(part, depth) for part in parts]
        return schema


def _circular(schemas: Mapping[str, Schema]) -> set[str]:
    """Schemas that are defined as themselves, with no object or array in between, and those built on them."""
    sorter = TopologicalSorter({name: _aliased(schema) for name, schema in schemas.items()})
    with suppress(CycleError):  # The sorter still hands out all that no cycle blocks.
        sorter.prepare()
    blocked = set(schemas)
    while ready := sorter.get_ready():
        sorter.done(*ready)
        blocked.difference_update(ready)
    return blocked


def _aliased(schema: Schema) -> list[str]:
    if (name := referenced_name(schema)) is not None:
        return [name]
    return [name for part in (*schema.get("anyOf", ()), *schema.get("allOf", ())) for name in _aliased(part)]


def _unescape(step: str) -> str:
    return unquote(step).replace("~1", "/").replace("~0", "~")


def _scalar_keywords(raw: Mapping[str, Any]) -> dict[str, Any]:
    schema: dict[str, Any] = {}
    # Corellium's document spells one type `Array`, and OpenAPI 3.1 allows a list of types.
    spelled = {str(each).lower() for each in sequence(raw.get("type")) or [raw.get("type")]}
    kinds = [kind for kind in _TYPES if kind in spelled]
    if len(kinds) > 1 and "null" in kinds:
        kinds.remove("null")
    if len(kinds) == 1:
        schema["type"] = kinds[0]
    elif kinds:
        schema["anyOf"] = [{"type": kind} for kind in kinds]
    if raw.get("format") in ("binary", "date-time"):
        schema["format"] = raw["format"]
    listed = [raw["const"]] if "const" in raw else sequence(raw.get("enum"))
    if values := [_enum_value(value, schema.get("type")) for value in listed if _is_literal(value)]:
        schema["enum"] = list(dict.fromkeys(values))
    return schema


def _is_literal(value: object) -> bool:
    return is_name(value) or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))


def _enum_value(value: str | float, kind: str | None) -> str | float:
    """Mends the document's slips: numbers written as strings, and stray spaces or a full stop."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    if kind in ("number", "integer") and text.removeprefix("-").isdecimal():
        return int(text)
    return text.removesuffix(".") if text[:-1].isalpha() else text

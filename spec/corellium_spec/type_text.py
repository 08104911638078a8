"""Writes JSON Schemas as TypeScript types."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable

from corellium_spec.model import Catalog, Schema, referenced_name

_IDENTIFIER = re.compile(r"[A-Za-z_$][\w$]*", re.ASCII)
_KEYWORDS = {
    "string": "string",
    "number": "number",
    "integer": "number",
    "boolean": "boolean",
    "null": "null",
}
_MAX_FIELDS = 60
_MAX_VALUES = 24
_MAX_NODES = 600
_MAX_NESTING = 30


def property_key(name: str) -> str:
    return name if _IDENTIFIER.fullmatch(name) else json.dumps(name)


def is_binary(schema: Schema) -> bool:
    return schema.get("format") == "binary"


class Writer(ABC):
    """What the two ways of writing a type share. A type is a list of alternatives until it is joined."""

    def write(self, schema: Schema, depth: int = 0) -> str:
        return " | ".join(self.alternatives(schema, depth))

    def alternatives(self, schema: Schema, depth: int) -> list[str]:
        found = self._non_null(schema, depth) + ["null"] * bool(schema.get("nullable"))
        return ["unknown"] if "unknown" in found else list(dict.fromkeys(found))

    def _non_null(self, schema: Schema, depth: int) -> list[str]:
        if (name := referenced_name(schema)) is not None:
            return self.reference(name, depth)
        if "enum" in schema:
            return self.literals(schema["enum"])
        if "allOf" in schema or "anyOf" in schema:
            return self._combined(schema, depth)
        if is_binary(schema):
            return ["Uint8Array", "Artifact"]
        if schema.get("type") == "array":
            return [_grouped(self.alternatives(schema.get("items", {}), depth)) + "[]"]
        if "properties" in schema:
            return [self.record(schema, depth)]
        if "additionalProperties" in schema or schema.get("type") == "object":
            return [self.dictionary(schema.get("additionalProperties") or {}, depth)]
        return [_KEYWORDS.get(schema.get("type", ""), "unknown")]

    def _combined(self, schema: Schema, depth: int) -> list[str]:
        parts = [self.alternatives(part, depth) for part in schema.get("allOf", ())]
        if "anyOf" in schema:
            parts.append([text for choice in schema["anyOf"] for text in self.alternatives(choice, depth)])
        if "properties" in schema:
            parts.append([self.record(schema, depth)])
        return parts[0] if len(parts) == 1 else [" & ".join(map(_grouped, parts))]

    def fields(self, schema: Schema, depth: int, limit: int | None = None) -> list[str]:
        required = set(schema.get("required", ()))
        return [
            self.field(name, field, depth, name in required)
            for name, field in list(schema["properties"].items())[:limit]
        ]

    def field(self, name: str, schema: Schema, depth: int, required: bool) -> str:
        return f"{property_key(name)}{'' if required else '?'}: {self.field_type(schema, depth, required)}"

    def field_type(self, schema: Schema, depth: int, required: bool) -> str:
        return self.write(schema, depth)

    def literals(self, values: list[object]) -> list[str]:
        return [json.dumps(value) for value in values]

    @abstractmethod
    def reference(self, name: str, depth: int) -> list[str]: ...

    @abstractmethod
    def record(self, schema: Schema, depth: int) -> str: ...

    @abstractmethod
    def dictionary(self, values: Schema, depth: int) -> str: ...


class Brief(Writer):
    """For a model to read: named schemas are unfolded, `depth` objects deep and within a budget."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._open: list[str] = []
        self._nodes = 0
        self._nesting = 0

    def alternatives(self, schema: Schema, depth: int) -> list[str]:
        self._nodes += 1
        if self._nodes > _MAX_NODES or self._nesting > _MAX_NESTING:
            return ["unknown"]
        self._nesting += 1
        found = super().alternatives(schema, depth)
        self._nesting -= 1
        return found

    def field_type(self, schema: Schema, depth: int, required: bool) -> str:
        # Nearly every optional field may be null, so saying it each time would only cost tokens.
        found = self.alternatives(schema, depth)
        return " | ".join([text for text in found if required or text != "null"] or found)

    def reference(self, name: str, depth: int) -> list[str]:
        if name in self._open:
            return ["object"]
        self._open.append(name)
        found = self.alternatives(self._catalog.schemas.get(name, {}), depth)
        self._open.pop()
        return found

    def literals(self, values: list[object]) -> list[str]:
        return super().literals(values[:_MAX_VALUES]) + ["…"] * (len(values) > _MAX_VALUES)

    def record(self, schema: Schema, depth: int) -> str:
        if depth <= 0:
            return "object"
        more = ["…"] * (len(schema["properties"]) > _MAX_FIELDS)
        return "{" + ", ".join(self.fields(schema, depth - 1, _MAX_FIELDS) + more) + "}"

    def dictionary(self, values: Schema, depth: int) -> str:
        return f"Record<string, {self.write(values, depth - 1)}>" if values and depth > 0 else "object"


class Exact(Writer):
    """For a compiler. Objects stay open, since the real API sends and takes fields that no spec lists."""

    def __init__(self, type_name: Callable[[str], str]) -> None:
        self._type_name = type_name

    def reference(self, name: str, depth: int) -> list[str]:
        return [self._type_name(name)]

    def record(self, schema: Schema, depth: int) -> str:
        return "{ " + "; ".join([*self.fields(schema, depth), "[field: string]: unknown"]) + " }"

    def dictionary(self, values: Schema, depth: int) -> str:
        return f"{{ [field: string]: {self.write(values, depth)} }}"


def _grouped(alternatives: list[str]) -> str:
    text = " | ".join(alternatives)
    return f"({text})" if len(alternatives) > 1 or " & " in text else text

"""A short script for each operation, from examples.toml and the operation's own types."""

import json
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from corellium_spec.model import Catalog, Operation, Schema
from corellium_spec.type_text import is_binary, property_key

EXAMPLES_FILE = Path(__file__).with_name("examples.toml")
_DEFAULT_DEVICE = "iphone-lab"
_MAX_FIELDS = 12
_MAX_DEPTH = 3


def example(operation: Operation, catalog: Catalog) -> str:
    """A script that calls `operation`, after looking up the ids that it needs.

    Things are found by the names that they have in the simulator, never by position, so that an example
    copied as it stands to a real tenant fails instead of changing whichever device comes first.
    """
    entry = notes()["operations"].get(operation.member, {}) if operation.reviewed else {}
    if older := catalog.by_key.get(operation.twin or ""):
        # Its arguments may have other names, but it needs the same device and the same steps before it.
        entry = {**notes()["operations"].get(older.member, {}), "arguments": {}, **entry}
    script = _Script(entry)
    given = entry.get("arguments", {})
    required = {
        each.name: each.schema for each in operation.parameters if each.required and each.location != "header"
    }
    if operation.body and operation.body.required:
        required["body"] = operation.body.schema
    fields = {
        name: given.get(name) or script.value(name, schema, catalog) for name, schema in required.items()
    }
    for step in entry.get("needs", ()):
        script.run(step)
    fields |= given
    gate = ["// Needs allow_destructive."] if needs_permission(operation) else []
    call = f"return await corellium.api.{operation.member}({_record(fields) if fields else ''});"
    return "\n".join([*gate, *script.lines.values(), call])


def needs_permission(operation: Operation) -> bool:
    """Whether the example needs `allow_destructive`, for the operation or for a step before it."""
    member = operation.member.removesuffix("V3") if operation.twin else operation.member
    return operation.effect.gated or notes()["operations"].get(member, {}).get("gated", False)


class _Script:
    """The lines that come before the call."""

    def __init__(self, entry: Mapping[str, Any]) -> None:
        self._lookups = notes()["lookups"]
        self._values: Mapping[str, str] = notes()["values"]
        self._device = entry.get("device", _DEFAULT_DEVICE)
        self._chosen = entry.get("lookups", {})
        self.lines: dict[str, str] = {}

    def run(self, name: str) -> None:
        if name in self.lines:
            return
        step = self._lookups[self._chosen.get(name, name)]
        for needed in step.get("needs", ()):
            self.run(needed)
        self.lines[name] = step["code"].strip().replace("$DEVICE", json.dumps(self._device))

    def value(self, name: str, schema: Schema, catalog: Catalog, depth: int = 0) -> str:
        """JavaScript for the least that `schema` accepts."""
        if self._chosen.get(name, name) in self._lookups:
            self.run(name)
            return name
        if name in self._values:
            return self._values[name]
        schema = catalog.resolve(schema)
        if depth > _MAX_DEPTH:
            return "{}"
        if choices := schema.get("anyOf") or schema.get("allOf"):
            return self.value(name, choices[0], catalog, depth + 1)
        if "enum" in schema:
            return json.dumps(schema["enum"][0])
        if schema.get("type") == "array":
            return f"[{self.value(name, schema.get('items', {}), catalog, depth + 1)}]"
        if schema.get("type") == "string":
            return '"the bytes to send"' if is_binary(schema) else json.dumps(f"example-{name}")
        fields = schema.get("properties", {})
        required = [field for field in schema.get("required", ()) if field in fields][:_MAX_FIELDS]
        record = _record({field: self.value(field, fields[field], catalog, depth + 1) for field in required})
        return {"number": "1", "integer": "1", "boolean": "true"}.get(schema.get("type", ""), record)


def _record(fields: Mapping[str, str]) -> str:
    pairs = [name if name == value else f"{property_key(name)}: {value}" for name, value in fields.items()]
    return "{ " + ", ".join(pairs) + " }" if pairs else "{}"


@cache
def notes() -> dict[str, Any]:
    return tomllib.loads(EXAMPLES_FILE.read_text(encoding="utf-8"))

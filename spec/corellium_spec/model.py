"""What an operation is, and the catalog that holds them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal

from corellium_spec._traits import Traits

Schema = Mapping[str, Any]
"""JSON Schema. A `$ref` of the form `#/components/schemas/Name` points into `Catalog.schemas`."""

REF_PREFIX = "#/components/schemas/"

SOCKET_METHOD = "WS"
"""Stands in for the HTTP method of an operation that the bridge carries over a device's WebSocket."""


class SpecError(Exception):
    """An OpenAPI document, a pin or the overlay cannot be used. The message says why and what to do."""


class Effect(StrEnum):
    READ = "read"
    WRITE = "write"
    EXEC = "exec"
    DESTRUCTIVE = "destructive"
    ADMIN = "admin"

    @property
    def gated(self) -> bool:
        """Whether a call with this effect needs `allow_destructive`."""
        return self in (Effect.DESTRUCTIVE, Effect.ADMIN)


@dataclass(frozen=True)
class Parameter:
    name: str
    location: Literal["path", "query", "header"]
    required: bool
    schema: Schema


@dataclass(frozen=True)
class Body:
    media_types: tuple[str, ...]
    required: bool
    schema: Schema


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    """A template below `/api`, such as `/v1/instances/{instanceId}/screenshot.{format}`."""
    tag: str
    name: str
    """With `tag`, the member `corellium.api.<tag>.<name>`."""
    effect: Effect
    summary: str
    reviewed: bool = True
    """False for a route that only a pulled spec knows."""
    operation_id: str | None = None
    parameters: tuple[Parameter, ...] = ()
    body: Body | None = None
    response: Schema | None = None
    response_media_types: tuple[str, ...] = ()
    traits: Traits | None = None
    """From its review. Without them, the bridge gives it no benefit of the doubt."""
    twin: str | None = None
    """The key of the older operation that does the same."""
    aliases: tuple[str, ...] = ()
    """Members by which pulled specs knew it before it was reviewed."""

    @property
    def is_v3(self) -> bool:
        return self.path.startswith("/v3/")

    @property
    def never_sent(self) -> bool:
        return bool(self.traits and self.traits.never)

    @property
    def key(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def member(self) -> str:
        return f"{self.tag}.{self.name}"


@dataclass(frozen=True)
class Catalog:
    operations: tuple[Operation, ...]
    schemas: Mapping[str, Schema] = field(default_factory=dict)

    @cached_property
    def by_key(self) -> Mapping[str, Operation]:
        return {operation.key: operation for operation in self.operations}

    @cached_property
    def by_member(self) -> Mapping[str, Operation]:
        """Operations by `<tag>.<name>`, aliases included."""
        aliases = {alias: operation for operation in self.operations for alias in operation.aliases}
        return aliases | {operation.member: operation for operation in self.operations}

    def resolve(self, schema: Schema) -> Schema:
        """Follow `$ref`s to the schema itself. A reference that leads nowhere gives the empty schema."""
        return resolve(schema, self.schemas)


def resolve(schema: Schema, schemas: Mapping[str, Schema]) -> Schema:
    seen = set()
    while (name := referenced_name(schema)) is not None:
        if name in seen:
            return {}
        seen.add(name)
        schema = schemas.get(name, {})
    return schema


def referenced_name(schema: Schema) -> str | None:
    reference: str | None = schema.get("$ref")
    return None if reference is None else reference.removeprefix(REF_PREFIX)

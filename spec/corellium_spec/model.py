"""What an operation is, and the catalog that holds them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal

Schema = Mapping[str, Any]
"""JSON Schema. A `$ref` of the form `#/components/schemas/Name` points into `Catalog.schemas`."""

SOCKET_METHOD = "WS"
"""Stands in for the HTTP method of an operation that the bridge carries over a device's WebSocket."""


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

    @property
    def key(self) -> str:
        return f"{self.method} {self.path}"


@dataclass(frozen=True)
class Catalog:
    operations: tuple[Operation, ...]
    schemas: Mapping[str, Schema] = field(default_factory=dict)

    @cached_property
    def by_key(self) -> Mapping[str, Operation]:
        return {operation.key: operation for operation in self.operations}

    @cached_property
    def by_member(self) -> Mapping[str, Operation]:
        """Operations by `<tag>.<name>`."""
        return {f"{operation.tag}.{operation.name}": operation for operation in self.operations}

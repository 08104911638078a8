"""Where audit records go: the log's file, or a chain that replicas share."""

from typing import Any, Protocol


class Queue(Protocol):
    """One run's records, in their order."""

    def put(self, event: str, fields: dict[str, Any]) -> None:
        """Never waits, and never fails: a read goes on even if it cannot be recorded."""

    async def commit(self, event: str, fields: dict[str, Any]) -> None:
        """Return once the record is safe. Raises OSError."""

    async def aclose(self, seconds: float) -> None:
        """Wait this long for records that are held up."""


class Chain(Protocol):
    def queue(self) -> Queue: ...

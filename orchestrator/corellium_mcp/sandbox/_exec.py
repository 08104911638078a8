"""A program that the host started inside a running sandbox, by Docker's exec or Kubernetes'."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol

PARSER_COMMAND = ["/parsers/python", "-I", "-m", "corellium_bridge.analysis._in_sandbox"]
"""It needs no environment. Ask for no stderr: libraries log what they read."""

STDERR_BYTES = 4096
_SIGNAL_OFFSET = 128


class ExecStream(Protocol):
    """Its standard streams. One task reads at a time, and one writes."""

    async def read(self) -> bytes:
        """More of its output. Empty once that has ended, or the stream is broken or closed. Never raises."""

    async def write(self, data: bytes) -> None:
        """Waits while the way is full. Does nothing once the stream is broken or closed."""

    def close(self) -> None:
        """Drop the stream at once, which ends the program's input. Idempotent."""

    async def exit_status(self) -> int | None:
        """Asked when the output has ended, perhaps after `close`. None if a few seconds do not tell."""

    @property
    def stderr(self) -> str:
        """The last STDERR_BYTES of it."""


class ExactReader:
    def __init__(self, read: Callable[[], Awaitable[bytes]]) -> None:
        self._read = read
        self._unread = bytearray()

    async def take(self, count: int) -> bytes:
        """Raises IncompleteReadError."""
        while len(self._unread) < count:
            if not (more := await self._read()):
                raise asyncio.IncompleteReadError(bytes(self._unread), count)
            self._unread += more
        taken = bytes(self._unread[:count])
        del self._unread[:count]
        return taken


class ExecParser:
    """What a guest's `start_parser` gives, from the stream of PARSER_COMMAND."""

    def __init__(self, stream: ExecStream) -> None:
        self._stream = stream
        self._reader = ExactReader(stream.read)

    async def read(self, count: int) -> bytes:
        return await self._reader.take(count)

    async def write(self, data: bytes) -> None:
        await self._stream.write(data)

    async def exit_status(self) -> int | None:
        code = await self._stream.exit_status()
        return _SIGNAL_OFFSET - code if code and code > _SIGNAL_OFFSET else code

    def close(self) -> None:
        self._stream.close()

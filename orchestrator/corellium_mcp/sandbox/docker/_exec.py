"""Docker's exec stream, over whatever reaches the engine: a Unix socket, TCP, TLS or ssh."""

import asyncio
import socket
import ssl
import struct
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from corellium_bridge.config import KIB
from corellium_mcp.sandbox._exec import STDERR_BYTES, ExactReader

T = TypeVar("T")

# Docker puts this before each piece of output: the stream that it came from, and its length.
_PIECE = struct.Struct(">B3xI")
_STDOUT = 1
_READ_BYTES = 256 * KIB
_EXIT_POLLS, _EXIT_POLL_SECONDS = 30, 0.1


@dataclass(frozen=True)
class Execution:
    id: str
    connection: socket.socket
    release: Callable[[], None]
    """Closes the connection, which is the SDK's."""


class DockerExec:
    """It drives the socket itself, since asyncio cannot take over one whose TLS is under way."""

    def __init__(self, execution: Execution, exit_code: Callable[[], Awaitable[int | None]]) -> None:
        self.stderr = ""
        self._execution, self._exit_code = execution, exit_code
        self._socket = execution.connection
        self._socket.setblocking(False)
        self._descriptor = self._socket.fileno()
        self._loop = asyncio.get_running_loop()
        self._readable, self._writable = asyncio.Event(), asyncio.Event()
        self._pieces = ExactReader(
            lambda: self._when_ready(lambda: self._socket.recv(_READ_BYTES), self._readable)
        )
        self._closed = False

    async def read(self) -> bytes:
        with suppress(OSError, asyncio.IncompleteReadError):
            while True:
                stream, length = _PIECE.unpack(await self._pieces.take(_PIECE.size))
                piece = await self._pieces.take(length)
                if stream == _STDOUT and piece:
                    return piece
                self.stderr = (self.stderr + piece.decode(errors="replace"))[-STDERR_BYTES:]
                await asyncio.sleep(0)  # a flood of these must not hold the event loop
        return b""

    async def write(self, data: bytes) -> None:
        unsent = memoryview(data)

        def send() -> int:
            return self._socket.send(unsent)

        with suppress(OSError):
            while unsent:
                unsent = unsent[await self._when_ready(send, self._writable) :]

    async def exit_status(self) -> int | None:
        # The stream ends a moment before the status can be read.
        for _ in range(_EXIT_POLLS):
            if (code := await self._exit_code()) is not None:
                return code
            await asyncio.sleep(_EXIT_POLL_SECONDS)
        return None

    def close(self) -> None:
        if not self._closed:
            self._stop_waiting(self._readable)
            self._stop_waiting(self._writable)
            self._closed = True
            self._execution.release()

    async def _when_ready(self, attempt: Callable[[], T], ready: asyncio.Event) -> T:
        watch = self._loop.add_reader if ready is self._readable else self._loop.add_writer
        while not self._closed:
            with suppress(BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
                return attempt()
            ready.clear()
            watch(self._descriptor, ready.set)
            try:
                await ready.wait()
            finally:
                self._stop_waiting(ready)
        raise ConnectionAbortedError

    def _stop_waiting(self, ready: asyncio.Event) -> None:
        if not self._closed:  # or the descriptor may be another's by now
            (self._loop.remove_reader if ready is self._readable else self._loop.remove_writer)(
                self._descriptor
            )
            ready.set()

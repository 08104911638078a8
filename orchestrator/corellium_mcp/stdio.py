"""Standard input and output for JSON-RPC, read by the event loop itself."""

import asyncio
import contextlib
import os
import stat
import sys
from collections.abc import AsyncIterator
from typing import Any, Self, cast

from mcp.server.stdio import stdio_server

# Far above any script that may run, so that an oversized one gets its proper error.
MAX_LINE_BYTES = 1 << 30


class _Wire:
    """The part of a text file that the SDK uses. Its own takes three trips through worker threads for each call."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.WriteTransport) -> None:
        self._reader = reader
        self._writer = writer

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        if line := await self._reader.readline():
            return line.decode("utf-8", "replace")
        raise StopAsyncIteration

    async def write(self, text: str) -> None:
        if not self._writer.is_closing():
            self._writer.write(text.encode())

    async def flush(self) -> None:
        """The transport writes as soon as it can."""


@contextlib.asynccontextmanager
async def open_streams() -> AsyncIterator[Any]:
    """The SDK's pair of message streams. While they are open, stray output goes to stderr."""
    if not (_is_pipe(0) and _is_pipe(1)) or os.path.sameopenfile(0, 1):
        async with stdio_server() as streams:
            yield streams
        return
    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader(MAX_LINE_BYTES)
    incoming, _ = await loop.connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(os.dup(0), "rb")
    )
    outgoing, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(os.dup(1), "wb"))
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    os.dup2(sys.stderr.fileno(), 1)
    wire = cast(Any, _Wire(reader, outgoing))
    try:
        async with stdio_server(wire, wire) as streams:
            yield streams
    finally:
        incoming.close()
        outgoing.close()


def _is_pipe(descriptor: int) -> bool:
    """Node's pipes are sockets."""
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)

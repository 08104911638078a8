"""A load balancer without affinity: each request goes to the next replica that takes a connection."""

import asyncio
import itertools
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, closing, contextmanager, suppress

from anyio.from_thread import start_blocking_portal

from corellium_eval.team._programs import HOST

_NOBODY = b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
_CONNECTION = re.compile(rb"(?im)^connection:.*\n")
_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class _Proxy:
    """A connection carries one request, so all after its head is only copied. A break on one side breaks both."""

    def __init__(self, ports: Sequence[int]) -> None:
        self._ports = list(ports)
        self._turns = itertools.cycle(range(len(ports)))
        self._relays: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[int]:
        async with await asyncio.start_server(self._accept, HOST, 0, backlog=1024) as server:
            try:
                yield server.sockets[0].getsockname()[1]
            finally:
                for relay in self._relays:
                    relay.cancel()
                await asyncio.gather(*self._relays, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._relays.add(relay := asyncio.create_task(self._relay(reader, writer)))
        relay.add_done_callback(self._relays.discard)

    async def _relay(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        with closing(to_client), suppress(OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            head = await from_client.readuntil(b"\r\n\r\n")
            if (replica := await self._connect()) is None:
                to_client.write(_NOBODY)
                return
            from_replica, to_replica = replica
            to_replica.write(_CONNECTION.sub(b"", head[:-2]) + b"Connection: close\r\n\r\n")
            with closing(to_replica):
                await asyncio.gather(_copy(from_client, to_replica), _copy(from_replica, to_client))

    async def _connect(self) -> _Streams | None:
        turn = next(self._turns)
        for port in self._ports[turn:] + self._ports[:turn]:
            with suppress(OSError):
                return await asyncio.open_connection(HOST, port)
        return None


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await source.read(1 << 18):
            sink.write(data)
            await sink.drain()
    with suppress(OSError):
        sink.write_eof()


@contextmanager
def proxy_to(ports: Sequence[int]) -> Iterator[int]:
    """Gives its port, and serves from a thread of its own."""
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(_Proxy(ports).listening()) as port,
    ):
        yield port

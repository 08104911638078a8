"""Our transport against a server that writes exactly the bytes a test gives it."""

import asyncio
import contextlib
import gzip
import ssl

import httpx
import pytest

from corellium_bridge.upstream._connections import timeouts
from corellium_bridge.upstream._http1 import DirectConnection

pytestmark = pytest.mark.anyio

OK = b"HTTP/1.1 200 OK\r\n"
HANG_UP = object()
ZIPPED = gzip.compress(b"body")
LARGE = bytes(range(256)) * 40_000


def sized(body, head=OK):
    return head + b"Content-Length: %d\r\n\r\n" % len(body) + body


@contextlib.asynccontextmanager
async def scripted(*replies):
    """Each reply is a list of writes. Gives a function that makes a request, with `.connections` counted."""
    pending = list(replies)
    handlers = []

    async def serve(reader, writer):
        handlers.append(asyncio.current_task())
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            while await reader.readuntil(b"\r\n\r\n"):
                for part in pending.pop(0):
                    if part is HANG_UP:
                        return
                    writer.write(part)
                    await writer.drain()
                    await asyncio.sleep(0.001)

    async def fetch(method="GET", stall=30, **options):
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
        request = httpx.Request(method, url, extensions={"timeout": timeouts(stall)}, **options)
        async with contextlib.aclosing(await transport.handle_async_request(request)) as response:
            return response.status_code, await response.aread()

    fetch.connections = handlers
    transport = DirectConnection(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        try:
            yield fetch
        finally:
            await transport.aclose()
            await asyncio.gather(*handlers)


@pytest.mark.parametrize(
    ("writes", "answer", "connections"),
    [
        ([sized(b"body")], (200, b"body"), 1),
        ([bytes([byte]) for byte in sized(b"body")], (200, b"body"), 1),
        ([sized(LARGE)], (200, LARGE), 1),
        (
            [OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nbo\r\n", b"2\r\ndy\r\n0\r\nA: b\r\n\r\n"],
            (200, b"body"),
            1,
        ),
        ([sized(ZIPPED, OK + b"Content-Encoding: gzip\r\n")], (200, b"body"), 1),
        ([b"HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n", sized(b"body")], (200, b"body"), 1),
        ([b"HTTP/1.1 204 No Content\r\n\r\n"], (204, b""), 1),
        ([b"HTTP/1.1 204 No Content\r\nContent-Length: 2\r\n\r\n{}"], (204, b""), 2),
        ([sized(b"body", OK + b"Connection: close\r\n")], (200, b"body"), 2),
        ([b"HTTP/1.0 200 OK\r\n\r\nbo", b"dy", HANG_UP], (200, b"body"), 2),
        ([sized(b"body"), HANG_UP], (200, b"body"), 2),
        ([sized(b"body") + sized(b"unasked")], (200, b"body"), 2),
        ([sized(b"body"), sized(b"unasked")], (200, b"body"), 2),
    ],
    ids=lambda value: f"{len(value)}" if isinstance(value, list | tuple) else None,
)
async def test_a_reply_is_read_whole_and_the_next_is_its_own(writes, answer, connections):
    async with scripted(writes, [sized(b"next")]) as fetch:
        assert await fetch() == answer
        await asyncio.sleep(0.05)
        assert await fetch() == (200, b"next")
        assert len(fetch.connections) == connections


@pytest.mark.parametrize(
    "writes",
    [
        [HANG_UP],
        [OK, HANG_UP],
        [sized(b"body")[:-1], HANG_UP],
        [OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nbo\r\n", HANG_UP],
        [b"SSH-2.0-OpenSSH\r\n"],
        [OK + b"A: " + b"b" * 600_000],
    ],
    ids=["nothing", "half a head", "half a body", "no last chunk", "not HTTP", "endless head"],
)
async def test_a_broken_reply_is_an_error_and_costs_the_connection(writes):
    async with scripted(writes, [sized(b"next")]) as fetch:
        with pytest.raises(httpx.RemoteProtocolError):
            await fetch()
        assert await fetch() == (200, b"next")


async def test_a_late_reply_never_answers_a_later_request():
    async with scripted([], [sized(b"next")]) as fetch:
        with pytest.raises(httpx.ReadTimeout):
            await fetch(stall=0.05)
        assert await fetch() == (200, b"next")
        assert len(fetch.connections) == 2


async def test_an_upload_stops_when_it_is_refused():
    async def endless():
        while True:
            yield b"x" * 1000
            await asyncio.sleep(0.01)

    async with scripted([sized(b"too large", b"HTTP/1.1 413 Too Large\r\n"), HANG_UP]) as fetch:
        assert await fetch("PUT", content=endless(), headers={"content-length": str(2**40)}) == (
            413,
            b"too large",
        )


@pytest.mark.parametrize(
    "headers",
    [{"a": "b\r\nc: d"}, {"content-length": "1"}, {"content-length": "9"}],
    ids=["break", "long", "short"],
)
async def test_a_request_that_would_be_misread_is_not_completed(headers):
    async with scripted([]) as fetch:
        with pytest.raises(httpx.LocalProtocolError):
            await fetch("PUT", content=b"body", headers=headers)

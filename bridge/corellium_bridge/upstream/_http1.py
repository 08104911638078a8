"""An httpx transport for one kept-alive HTTP/1.1 connection, parsed by llhttp.

httpx's own spends more on a request, in a pure Python parser and in layers of cancel scopes, than all the rest of the
bridge. It still serves wherever there is a proxy. Neither ever sends a request again by itself.
"""

import asyncio
import re
import ssl
from collections import deque
from collections.abc import AsyncIterator, Callable
from typing import cast

import httptools
import httpx

from corellium_bridge.config import KIB, MIB

MAX_HEAD_BYTES = 256 * KIB
MAX_BUFFERED_BYTES = 1 * MIB
BREAKS_A_LINE = re.compile(rb"[\r\n\0]")


class DirectConnection(httpx.AsyncBaseTransport):
    """One request at a time, each with a Content-Length if it has a body."""

    def __init__(self, context: ssl.SSLContext) -> None:
        self._context = context
        self._wire: _Wire | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        timeouts = request.extensions["timeout"]
        if self._wire is None or not self._wire.reusable:
            await self.aclose()
            self._wire = await self._connect(request.url, timeouts["connect"])
        wire = self._wire
        exchange = wire.exchange = _Exchange(wire, timeouts["read"])
        try:
            await exchange.send(request)
            if trace := request.extensions.get("trace"):
                await trace("http11.receive_response_headers.started", {"request": request})
            return await exchange.response()
        except BaseException:
            # Also drops what is still buffered, so that a cancelled write goes no further.
            wire.abort()
            raise

    async def aclose(self) -> None:
        if self._wire is not None:
            self._wire.abort()

    async def _connect(self, url: httpx.URL, seconds: float) -> "_Wire":
        secure = url.scheme == "https"
        try:
            async with asyncio.timeout(seconds):
                _, wire = await asyncio.get_running_loop().create_connection(
                    _Wire,
                    url.raw_host.decode(),
                    url.port or (443 if secure else 80),
                    ssl=self._context if secure else None,
                    happy_eyeballs_delay=0.25,
                )
        except TimeoutError:
            raise httpx.ConnectTimeout("") from None
        except OSError as error:
            raise httpx.ConnectError(str(error) or type(error).__name__) from None
        return wire


class _Wire(asyncio.Protocol):
    def __init__(self) -> None:
        self.exchange: _Exchange | None = None
        self.closed = False
        self.writable = True

    @property
    def reusable(self) -> bool:
        return not self.closed and self.exchange is None and not self.transport.is_closing()

    def abort(self) -> None:
        if not self.closed:
            self.closed = True
            self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self.exchange is None:
            self.abort()  # Nobody asked, and it must not pass for the next request's answer.
        else:
            self.exchange.feed(data)

    def connection_lost(self, error: Exception | None) -> None:
        cleanly, self.closed = error is None and not self.closed, True
        if self.exchange is not None:
            self.exchange.connection_ended(cleanly)

    def pause_writing(self) -> None:
        self.writable = False

    def resume_writing(self) -> None:
        self.writable = True
        if self.exchange is not None:
            self.exchange.wake()


class _Exchange(httpx.AsyncByteStream):
    """One request and its response. The parser calls the `on_*` methods."""

    def __init__(self, wire: _Wire, stall_seconds: float) -> None:
        self._wire = wire
        self._stall_seconds = stall_seconds
        self._parser: httptools.HttpResponseParser | None = httptools.HttpResponseParser(self)
        self._status = 0
        self._headers: list[tuple[bytes, bytes]] = []
        self._head_bytes = 0
        self._chunks: deque[bytes] = deque()
        self._buffered = 0
        self._sent = self._complete = self._keep_alive = False
        self._fault: str | None = None
        self._waiter: asyncio.Future[None] | None = None

    async def send(self, request: httpx.Request) -> None:
        lines = [b"%s %s HTTP/1.1" % (request.method.encode(), request.url.raw_path)]
        lines += [b"%s: %s" % header for header in request.headers.raw]
        if BREAKS_A_LINE.search(b"".join(lines)):
            raise httpx.LocalProtocolError("a header holds a line break")
        unsent = b"\r\n".join(lines) + b"\r\n\r\n"
        left = int(request.headers.get("content-length", 0))
        async for chunk in cast(httpx.AsyncByteStream, request.stream):
            if self._status or self._fault:
                return  # Answered early, as when an upload is refused.
            if (left := left - len(chunk)) < 0:
                break
            self._wire.transport.write(unsent + chunk)
            unsent = b""
            await self._until(lambda: self._wire.writable or self._status > 0)
        if left:
            raise httpx.LocalProtocolError("the file changed its size during the upload")
        self._wire.transport.write(unsent)
        self._sent = True

    async def response(self) -> httpx.Response:
        await self._until(lambda: self._status > 0)
        return httpx.Response(self._status, headers=self._headers, stream=self)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while self._chunks or not self._complete:
            await self._until(lambda: bool(self._chunks) or self._complete)
            while self._chunks:
                yield self._chunks.popleft()
            if self._buffered > MAX_BUFFERED_BYTES and not self._wire.closed:
                self._wire.transport.resume_reading()
            self._buffered = 0

    async def aclose(self) -> None:
        if not (self._sent and self._complete and self._keep_alive) or self._chunks or self._fault:
            self._wire.abort()
        self._wire.exchange = self._parser = None

    def feed(self, data: bytes) -> None:
        assert self._parser is not None
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._fail("the reply is not HTTP")
        self._head_bytes += 0 if self._status else len(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            self._fail("the reply's headers do not end")
        self.wake()

    def connection_ended(self, cleanly: bool) -> None:
        delimited = any(
            name.lower() in (b"content-length", b"transfer-encoding") for name, _ in self._headers
        )
        self._complete = self._complete or (cleanly and self._status > 0 and not delimited)
        self._fail("the server hung up")
        self.wake()

    def wake(self) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)

    def on_message_begin(self) -> None:
        if self._status:
            raise ValueError("a second response")
        self._headers.clear()

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._status:
            self._headers.append((name, value))

    def on_headers_complete(self) -> None:
        assert self._parser is not None
        if self._parser.get_status_code() >= 200:
            self._status, self._keep_alive = self._parser.get_status_code(), self._parser.should_keep_alive()

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)
        was_full, self._buffered = self._buffered > MAX_BUFFERED_BYTES, self._buffered + len(chunk)
        if self._buffered > MAX_BUFFERED_BYTES and not was_full:
            self._wire.transport.pause_reading()

    def on_message_complete(self) -> None:
        self._complete = self._status > 0

    def _fail(self, cause: str) -> None:
        self._fault = self._fault or cause
        self._wire.abort()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if self._fault:
                raise httpx.RemoteProtocolError(self._fault)
            loop = asyncio.get_running_loop()
            self._waiter = loop.create_future()
            timer = loop.call_later(self._stall_seconds, self._stall)
            try:
                await self._waiter
            finally:
                timer.cancel()

    def _stall(self) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_exception(httpx.ReadTimeout(""))

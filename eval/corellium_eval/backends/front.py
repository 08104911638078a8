"""A loopback server that an arm takes for its tenant. The arm stays as it is while the stage changes."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import uvicorn
from starlette import requests, responses
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect

from corellium_eval.backends.base import NO_ANSWER, ORIGIN_MARK, Request, Response, Stage

_FORWARDED = ("accept", "content-type")


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


class Front:
    def __init__(self, port: int) -> None:
        self.origin = f"http://127.0.0.1:{port}"
        self.token = secrets.token_urlsafe(32)
        self.stage: Stage | None = None
        config = uvicorn.Config(
            self,
            interface="asgi3",
            lifespan="off",
            ws="websockets-sansio",
            log_config=None,
            access_log=False,
            timeout_keep_alive=3600,
            timeout_graceful_shutdown=2,
        )
        self.server = _Server(config)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        query = scope["query_string"].decode("latin-1")
        target = scope["raw_path"].decode("latin-1") + (f"?{query}" if query else "")
        with suppress(WebSocketDisconnect, requests.ClientDisconnect):
            if scope["type"] == "websocket":
                peer = WebSocket(scope, receive, send)
                await (self.stage.converse(target, peer) if self.stage else peer.close())
                return
            response = await self._answer(target, requests.Request(scope, receive))
            if response.status == NO_ANSWER:
                self._hang_up(scope)
                await receive()
                return
            body = response.body.replace(ORIGIN_MARK.encode(), self.origin.replace("http", "ws").encode())
            await responses.Response(body, response.status, response.headers)(scope, receive, send)

    async def _answer(self, target: str, request: requests.Request) -> Response:
        body = await request.body()
        if self.stage is None:
            return Response(503, body=b"No attempt is under way.")
        # Behind the front may be a real token, which only the arm may spend.
        offered = request.headers.get("authorization", "").encode()
        authorized = secrets.compare_digest(offered, f"Bearer {self.token}".encode())
        headers = {name: request.headers[name] for name in _FORWARDED if name in request.headers}
        return await self.stage.answer(Request(request.method, target, headers, body, authorized))

    def _hang_up(self, scope: Scope) -> None:
        # ASGI has no way to close a connection without answering.
        for connection in self.server.server_state.connections:
            if connection.transport.get_extra_info("peername") == scope["client"]:
                connection.transport.abort()


@asynccontextmanager
async def open_front() -> AsyncIterator[Front]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        front = Front(listener.getsockname()[1])
        serving = asyncio.create_task(front.server.serve([listener]))
        try:
            yield front
        finally:
            front.server.should_exit = True
            await serving

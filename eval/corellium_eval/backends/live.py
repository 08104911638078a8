"""A stage that forwards to a running tenant, real or simulated, and can record as it goes."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import httpx
from starlette import responses
from starlette.websockets import WebSocket, WebSocketDisconnect
from websockets import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.asyncio.client import ClientConnection, connect

from corellium_bridge.calls._routes import Routes
from corellium_bridge.config import Tenant
from corellium_bridge.errors import CallError
from corellium_bridge.sockets.dialer import socket_url
from corellium_bridge.upstream._connections import Lanes, proxy_for, timeouts
from corellium_eval import storage
from corellium_eval.backends import probes
from corellium_eval.backends.base import NO_ANSWER, Request, Response, accept, receive, send
from corellium_eval.backends.recorder import Recorder, SocketLog
from corellium_eval.backends.recording import Payload, recording_path
from corellium_eval.backends.stand_ins import StandIns
from corellium_eval.errors import EvalError
from corellium_eval.tasks.model import Task
from corellium_eval.transcript import State
from corellium_spec.model import Catalog

PATIENCE_SECONDS = 600
_KEPT_HEADERS = ("content-type", "retry-after")
# The library logs a socket's URL, which is a credential. This logger is outside the logging tree.
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)
_tls_for = cache(Tenant.ssl_context)

ReadState = Callable[[Task, probes.Send], Awaitable[dict[str, Any]]]


class Live:
    def __init__(
        self, tenant: Tenant, catalog: Catalog, task: Task, record_to: Path | None, read_state: ReadState
    ) -> None:
        self.misses: list[str] = []
        self._tenant = tenant
        self._task = task
        self._read_state = read_state
        self._record_to = record_to
        self._origin = httpx.URL(tenant.origin)
        self._tls = _tls_for(Tenant("", "", tenant.insecure_tls, tenant.ca_bundle))
        self._lanes = Lanes(self._origin, self._tls)
        self._stand_ins = StandIns(tenant.token, Routes(catalog))
        self._recorder = Recorder()
        self._before: dict[str, Any] = {}

    async def begin(self) -> None:
        self._before = await self._read_state(self._task, self._forward)

    async def answer(self, request: Request) -> Response:
        began = self._recorder.now()
        response = await self._forward(request)
        if self._record_to:
            self._recorder.exchange(request, response, began)
        return response

    async def finish(self) -> State:
        state = State(before=self._before, after=await self._read_state(self._task, self._forward))
        if self._record_to:
            storage.write(self._record_to, self._recorder.recording(self._task, state, self._stand_ins))
        return state

    async def aclose(self) -> None:
        await self._lanes.aclose()

    async def _forward(self, request: Request) -> Response:
        headers = dict(request.headers)
        if request.authorized:
            headers["authorization"] = f"Bearer {self._tenant.token}"
        url = self._origin.copy_with(raw_path=self._stand_ins.reveal(request.target).encode())
        limits = {"timeout": timeouts(PATIENCE_SECONDS)}
        outgoing = httpx.Request(
            request.method, url, headers=headers, content=request.body, extensions=limits
        )
        try:
            async with self._lanes.lend() as lane:
                incoming = await lane.handle_async_request(outgoing)
                body = await incoming.aread()
        except (httpx.RequestError, CallError):
            return Response(NO_ANSWER)
        kept = {name: incoming.headers[name] for name in _KEPT_HEADERS if name in incoming.headers}
        return self._stand_ins.hide(request, Response(incoming.status_code, kept, body))

    async def converse(self, target: str, socket: WebSocket) -> None:
        try:
            tenant = await self._connect(target, socket.scope["subprotocols"])
        except (OSError, WebSocketException, CallError) as error:
            status = error.response.status_code if isinstance(error, InvalidStatus) else 502
            SocketLog(self._recorder, target, refused=status)
            await socket.send_denial_response(responses.Response(status_code=status))
            return
        async with tenant:
            await accept(socket)
            log = SocketLog(self._recorder, target)
            downward = asyncio.create_task(self._relay_down(tenant, socket, log))
            try:
                with suppress(ConnectionClosed):
                    while (frame := await receive(socket)) is not None:
                        log.sent(frame)
                        await tenant.send(frame)
            finally:
                downward.cancel()

    async def _relay_down(self, tenant: ClientConnection, socket: WebSocket, log: SocketLog) -> None:
        # Starlette raises RuntimeError for a socket that has been closed meanwhile.
        with suppress(WebSocketDisconnect, RuntimeError):
            with suppress(ConnectionClosed):
                async for real in tenant:
                    frame = self._stand_ins.scrub(Payload.of_frame(real)).frame
                    log.received(frame)
                    await send(socket, frame)
            log.received(None)
            await socket.close()

    async def _connect(self, target: str, subprotocols: Any) -> ClientConnection:
        url = socket_url(self._tenant.origin, self._stand_ins.reveal(target))
        return await connect(
            url.geturl(),
            subprotocols=subprotocols or None,
            ssl=self._tls if url.scheme == "wss" else None,
            proxy=proxy_for(self._origin),
            compression=None,
            max_size=None,
            close_timeout=1,
            logger=_SILENT,
        )


@asynccontextmanager
async def open_live(
    tenant: Tenant, catalog: Catalog, task: Task, record_to: Path | None, read_state: ReadState = probes.read
) -> AsyncIterator[Live]:
    live = Live(tenant, catalog, task, record_to, read_state)
    try:
        await live.begin()
        yield live
    finally:
        await live.aclose()


@dataclass(frozen=True)
class TenantBackend:
    """A real tenant. Nothing resets it, so each attempt finds what the last one left."""

    tenant: Tenant
    catalog: Catalog
    record_to: Path | None = None
    name: str = "tenant"

    @asynccontextmanager
    async def stage(self, task: Task, attempt_name: str) -> AsyncIterator[Live]:
        if task.setup.model_fields_set:
            raise EvalError(f"{task.id} has a `setup`, which only the simulator can apply. Remove it.")
        path = self.record_to and recording_path(self.record_to, attempt_name)
        async with open_live(self.tenant, self.catalog, task, path) as live:
            yield live

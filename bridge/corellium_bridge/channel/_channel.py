"""One sandbox's socket, and the FastAPI app behind it. It grants nothing until a run is bound to it, once."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Callable
from typing import Any, Protocol, Self

import uvicorn
from fastapi import FastAPI, WebSocket, WebSocketDisconnect
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from uvicorn.server import ServerState
from websockets.exceptions import PayloadTooBig
from websockets.frames import Frame

from corellium_bridge.channel import _frames as frames
from corellium_bridge.channel._folders import LockedFolder, reap_folders
from corellium_bridge.config import Limits
from corellium_bridge.errors import over_limit

__all__ = ["SOCKET_NAME", "Channel", "Listener", "reap_folders"]

SOCKET_NAME = "bridge.sock"
# The runner needs two: its lifeline and its session.
MAX_CONNECTIONS = 8

app = FastAPI(openapi_url=None)


@app.websocket("/session")
async def session(websocket: WebSocket) -> None:
    await websocket.state.channel.converse(websocket)


class Listener(Protocol):
    async def receive(self, header: dict[str, Any], payload: bytes, size: int) -> None:
        """Take one message. The socket is not read meanwhile. Raises ProtocolError."""


class Channel:
    def __init__(self, limits: Limits) -> None:
        self.ready = asyncio.Event()
        self.closed = asyncio.Event()
        self.fault: str | None = None
        """Why the host hung up, if the sandbox gave it cause."""
        self._limits = limits
        self._private = LockedFolder()
        self.folder = self._private.path / "s"
        self.socket_path = self.folder / SOCKET_NAME
        self._state = ServerState()
        self._server: asyncio.Server | None = None
        self._accepted = 0
        self._websocket: WebSocket | None = None
        self._listener: Listener | None = None
        self._on_close: Callable[[], None] | None = None
        self._removed = False

    @classmethod
    async def open(cls, limits: Limits) -> Self:
        channel = cls(limits)
        try:
            await channel._listen()
        except BaseException:
            channel.close()
            raise
        return channel

    async def _listen(self) -> None:
        # Open to the container's user. The 0700 folder above keeps other users of the host out.
        self.folder.mkdir()
        self.folder.chmod(0o755)
        config = _config(self._limits.json_bytes)
        self._server = await asyncio.get_running_loop().create_unix_server(
            lambda: _Connection(config, self._state, {"channel": self}), str(self.socket_path)
        )
        self.socket_path.chmod(0o666)

    def bind(self, listener: Listener, on_close: Callable[[], None]) -> None:
        if self._listener is not None:
            raise RuntimeError("a channel serves one run")
        self._listener, self._on_close = listener, on_close
        if self.closed.is_set():
            on_close()

    async def send(self, header: dict[str, Any], payload: bytes = b"") -> None:
        """Send a message, unless the sandbox has gone."""
        if self._websocket is not None and not self.closed.is_set():
            with contextlib.suppress(WebSocketDisconnect):
                await self._websocket.send_bytes(frames.encode(header, payload))

    async def converse(self, websocket: WebSocket) -> None:
        if self._websocket is not None:
            await websocket.close()
            return
        self._websocket = websocket
        try:
            await websocket.accept()
            while (
                frame := (await websocket.receive()).get("bytes")
            ) is not None and not self.closed.is_set():
                await self._receive(frame)
        except frames.ProtocolError as error:
            self.note_fault(f"The sandbox broke the bridge's protocol: {error}.")
        finally:
            self.hang_up()

    async def _receive(self, frame: bytes) -> None:
        header, payload = frames.decode(frame)
        if self._listener is not None:
            await self._listener.receive(header, payload, len(frame))
        elif header.get("op") == "ready" and not self.ready.is_set():
            self.ready.set()
        else:
            raise frames.ProtocolError("it spoke before a run was bound to it")

    def admit(self) -> bool:
        self._accepted += 1
        if self._accepted >= MAX_CONNECTIONS:
            self._stop_listening()
        return self._accepted <= MAX_CONNECTIONS and not self.closed.is_set()

    def note_fault(self, fault: str) -> None:
        self.fault = self.fault or fault

    def note_oversized_frame(self) -> None:
        advice = "Pass large data as an artifact."
        self.note_fault(over_limit("A message", "json_bytes", self._limits.json_bytes, advice).message)

    def hang_up(self) -> None:
        """Stop listening and drop every connection, which makes the runner exit."""
        if self.closed.is_set():
            return
        self.closed.set()
        self._stop_listening()
        for connection in list(self._state.connections):
            connection.transport.abort()
        on_close, self._on_close = self._on_close, None
        if on_close is not None:
            on_close()

    def _stop_listening(self) -> None:
        server, self._server = self._server, None
        if server is not None:
            # In two steps: asyncio leaks a connection that it accepts in the same turn as the server closes.
            server.get_loop().remove_reader(server.sockets[0].fileno())
            server.get_loop().call_soon(server.close)

    def close(self) -> None:
        self.hang_up()
        if not self._removed:
            self._removed = True
            self._private.remove()


class _Connection(WebSocketsSansIOProtocol):
    """uvicorn's WebSocket protocol, less the frames that would let a peer make the host buffer without bound."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if not self.app_state["channel"].admit():
            self.transport.abort()

    def data_received(self, data: bytes) -> None:
        try:
            super().data_received(data)
        except Exception:
            # Whatever the bytes were, they cost the sender its connection and nobody else anything.
            self.transport.abort()

    def handle_parser_exception(self) -> None:
        if isinstance(self.conn.parser_exc, PayloadTooBig):
            self.app_state["channel"].note_oversized_frame()
        self.transport.abort()

    def handle_bytes(self, event: Frame) -> None:
        # uvicorn stops reading after every message. Doing so only behind a backlog saves two system calls each.
        if not (self.queue.empty() or self.read_paused):
            self.read_paused = True
            self.transport.pause_reading()
        self.queue.put_nowait({"type": "websocket.receive", "bytes": bytes(event.data)})

    def handle_ping(self) -> None:
        self.transport.abort()

    def handle_cont(self, event: Frame) -> None:
        self.transport.abort()


@functools.cache
def _config(max_frame_bytes: int) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        http="h11",
        ws=_Connection,
        lifespan="off",
        log_config=None,
        proxy_headers=False,
        ws_max_size=max_frame_bytes,
        ws_ping_interval=None,
        ws_per_message_deflate=False,
    )
    config.load()
    logging.getLogger("uvicorn.error").setLevel(logging.WARNING)
    return config

"""uvicorn's WebSocket protocol without its server. No other file of the bridge relies on uvicorn's internals.

A server takes over signals and needs 0.2 s to stop, and there is one socket a sandbox. Nor can it be told to refuse the
frames that would let a peer make the host buffer without bound. So pyproject.toml holds uvicorn's minor version.
"""

import asyncio
import functools
import logging
from typing import Protocol

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from uvicorn.server import ServerState
from websockets.exceptions import PayloadTooBig
from websockets.frames import Frame


class Doorkeeper(Protocol):
    def admit(self) -> bool: ...

    def note_oversized_frame(self) -> None: ...


class Connections:
    """Those of one socket. The app finds `channel` in each WebSocket's state."""

    def __init__(self, app: FastAPI, max_frame_bytes: int, channel: Doorkeeper) -> None:
        self._config = _config(app, max_frame_bytes)
        self._state = ServerState()
        self._channel = channel

    def new(self) -> asyncio.Protocol:
        return _Connection(self._config, self._state, {"channel": self._channel})

    def abort(self) -> None:
        for connection in list(self._state.connections):
            connection.transport.abort()


class _Connection(WebSocketsSansIOProtocol):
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
def _config(app: FastAPI, max_frame_bytes: int) -> uvicorn.Config:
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

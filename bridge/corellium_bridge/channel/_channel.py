"""Messages to and from one sandbox, whatever carries them. It grants nothing until a run is bound to it, once."""

import asyncio
from collections.abc import Callable
from typing import Any, Protocol

from corellium_bridge._offload import in_thread
from corellium_bridge.channel import _frames as frames

# Frames that have already arrived are handed over without a pause, so a flood of them must be made to take one.
_FRAMES_A_TURN = 100


class Carrier(Protocol):
    """Moves whole frames."""

    async def receive(self) -> bytes | None:
        """None once the sandbox has gone."""

    async def send(self, frame: bytes) -> None:
        """Does nothing once the sandbox has gone."""

    def abort(self) -> None:
        """Drop the connection, which makes the runner exit."""


class Listener(Protocol):
    async def receive(self, header: dict[str, Any], payload: bytes, size: int) -> None:
        """Take one message. No other is read meanwhile. Raises ProtocolError."""


class MessageChannel:
    def __init__(self) -> None:
        self.ready = asyncio.Event()
        self.closed = asyncio.Event()
        self.fault: str | None = None
        """Why the host hung up, if the sandbox gave it cause."""
        self._carrier: Carrier | None = None
        self._listener: Listener | None = None
        self._on_close: Callable[[], None] | None = None

    def bind(self, listener: Listener, on_close: Callable[[], None]) -> None:
        if self._listener is not None:
            raise RuntimeError("a channel serves one run")
        self._listener, self._on_close = listener, on_close
        if self.closed.is_set():
            on_close()

    async def send(self, header: dict[str, Any], payload: bytes = b"") -> None:
        """Send a message, unless the sandbox has gone."""
        if self._carrier is not None and not self.closed.is_set():
            await self._carrier.send(frames.encode(header, payload))

    async def listen(self, carrier: Carrier) -> None:
        """Take messages until either side hangs up."""
        if self._carrier is not None:
            raise RuntimeError("a channel has one carrier")
        self._carrier = carrier
        count = 0
        try:
            while (frame := await carrier.receive()) is not None and not self.closed.is_set():
                await self._receive(frame)
                if (count := count + 1) % _FRAMES_A_TURN == 0:
                    await asyncio.sleep(0)
        except frames.ProtocolError as error:
            self.note_fault(f"The sandbox broke the bridge's protocol: {error}.")
        finally:
            self.hang_up()

    def note_fault(self, fault: str) -> None:
        self.fault = self.fault or fault

    def hang_up(self) -> None:
        if self.closed.is_set():
            return
        self.closed.set()
        if self._carrier is not None:
            self._carrier.abort()
        on_close, self._on_close = self._on_close, None
        if on_close is not None:
            on_close()

    def close(self) -> None:
        """Hang up, and remove whatever was made to carry the messages."""
        self.hang_up()

    async def _receive(self, frame: bytes) -> None:
        header, payload = await in_thread(len(frame), frames.decode, frame)
        if self._listener is not None:
            await self._listener.receive(header, payload, len(frame))
        elif header.get("op") == "ready" and not self.ready.is_set():
            self.ready.set()
        else:
            raise frames.ProtocolError("it spoke before a run was bound to it")

"""Sockets that push. Each fills a bounded buffer, from which a script reads with a bounded wait."""

import asyncio
import codecs
import contextlib
import json
from collections import deque
from typing import Any

from websockets import ConnectionClosed

from corellium_bridge.config import MIB
from corellium_bridge.errors import CallError, NeverSent
from corellium_bridge.sockets.agent import COMMAND_SECONDS, check_reply, parse_message
from corellium_bridge.sockets.dialer import Link

MAX_BUFFERED_CHARS = 2 * MIB
MAX_BUFFERED_ITEMS = 100_000
SUBSCRIBE_SECONDS = 5

_BINARY_HEADER_BYTES = 8
_FRIDA_QUESTION = "discard all current state? [y/N]"


class Stream:
    """When the buffer is full the oldest items go, and the next read says how many."""

    def __init__(self, link: Link, name: str) -> None:
        self._link, self._name = link, name
        self._items: deque[tuple[Any, int]] = deque()
        self._buffered = self._dropped = 0
        self._failure: CallError | None = None
        self._changed = asyncio.Event()
        self._reader = asyncio.create_task(self._read())

    @property
    def open(self) -> bool:
        return not self._reader.done()

    async def aclose(self) -> None:
        try:
            # A closing handshake, so that input that was just written arrives.
            self._reader.cancel()
            await self._link.socket.close()
        finally:
            self._link.abort()

    async def send(self, data: str | bytes) -> None:
        if not self.open:
            raise self._ended()
        try:
            async with asyncio.timeout(COMMAND_SECONDS):
                await self._link.socket.send(data)
        except (ConnectionClosed, TimeoutError):
            message = f"The {self._name} closed or stalled during a write. It was not resent."
            raise CallError(message, kind="unreachable") from None

    async def take(self, wait_ms: int) -> tuple[list[Any], int]:
        """What has arrived and how much was dropped. A closed socket's last items come before its error."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(wait_ms / 1000):
                while not self._items and self.open:
                    self._changed.clear()
                    await self._changed.wait()
        if not self._items and not self.open:
            raise self._ended()
        taken = [item for item, _ in self._items], self._dropped
        self._items.clear()
        self._buffered = self._dropped = 0
        return taken

    def _ended(self) -> CallError:
        message = (
            f"The {self._name} closed: the device may have rebooted or stopped. Open it again once it is on."
        )
        return self._failure or NeverSent(message, kind="tenant")

    async def _accept(self, frame: str | bytes) -> None:
        raise NotImplementedError

    def _count(self, item: Any) -> int:
        """What an item adds to `dropped`."""
        return 1

    def _keep(self, item: Any, size: int) -> None:
        self._items.append((item, size))
        self._buffered += size
        while self._buffered > MAX_BUFFERED_CHARS or len(self._items) > MAX_BUFFERED_ITEMS:
            lost, lost_size = self._items.popleft()
            self._buffered -= lost_size
            self._dropped += self._count(lost)
        self._changed.set()

    async def _read(self) -> None:
        try:
            async for frame in self._link.socket:
                await self._accept(frame)
        except ConnectionClosed:
            pass
        except CallError as failure:
            self._failure = failure
            self._link.abort()
        finally:
            self._changed.set()


class TextStream(Stream):
    """A console. `dropped` counts characters."""

    def __init__(self, link: Link, name: str) -> None:
        super().__init__(link, name)
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    async def _accept(self, frame: str | bytes) -> None:
        text = frame if isinstance(frame, str) else self._decoder.decode(frame)
        for start in range(0, len(text), MAX_BUFFERED_CHARS):
            part = text[start : start + MAX_BUFFERED_CHARS]
            self._keep(part, len(part))
        await self._react(text)

    async def _react(self, text: str) -> None:
        pass

    def _count(self, item: str) -> int:
        return len(item)

    async def read_text(self, wait_ms: int) -> dict[str, Any]:
        parts, dropped = await self.take(wait_ms)
        return {"text": self._link.scrub("".join(parts)), "dropped": dropped}


class FridaStream(TextStream):
    """Frida's prompt, which in newer versions asks before it loads a script."""

    _since_load: str | None = None

    async def load(self, quoted_path: str) -> None:
        self._since_load = ""
        await self.send(f"%load {quoted_path}\n".encode())

    async def _react(self, text: str) -> None:
        if self._since_load is None:
            return
        seen = self._since_load + text
        self._since_load = None if _FRIDA_QUESTION in seen else seen[-len(_FRIDA_QUESTION) :]
        if self._since_load is None:
            await self._link.socket.send(b"y\n")


class CrashStream(Stream):
    """An agent socket of its own with one subscription. Its items are paths of reports."""

    def __init__(self, link: Link, name: str) -> None:
        super().__init__(link, name)
        self._asked = False
        self._answered = asyncio.Event()
        self._reader.add_done_callback(lambda _: self._answered.set())

    async def subscribe(self, bundle_id: str) -> None:
        if not self._asked:
            self._asked = True
            await self.send(json.dumps({"type": "crash", "op": "subscribe", "id": 1, "bundleID": bundle_id}))
            # A subscription has no reply. The reply to the next command shows that the agent has read it.
            await self.send(json.dumps({"type": "app", "op": "ready", "id": 2}))
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._answered.wait(), SUBSCRIBE_SECONDS)
        if not self.open:
            raise self._ended()

    async def _accept(self, frame: str | bytes) -> None:
        message = parse_message(frame) or {}
        check_reply(message, "the crash subscription", self._link)
        self._answered.set()
        if isinstance(path := message.get("file"), str):
            self._keep(path, len(path))


class EventStream(Stream):
    """The network monitor. Its items are JSON objects."""

    async def _accept(self, frame: str | bytes) -> None:
        event = parse_message(frame if isinstance(frame, str) else frame[_BINARY_HEADER_BYTES:])
        if event is not None:
            self._keep(event, len(frame))

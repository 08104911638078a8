"""The sockets that one run holds open."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar
from weakref import WeakValueDictionary

from corellium_bridge.errors import NeverSent
from corellium_bridge.sockets.agent import AgentSocket
from corellium_bridge.sockets.streams import Stream

MAX_SOCKETS = 128

Key = tuple[str, ...]
"""A device's id, a kind of socket, and what tells sockets of that kind apart."""

Held = TypeVar("Held", bound=AgentSocket | Stream)


class Holder:
    def __init__(self) -> None:
        self._held: dict[Key, AgentSocket | Stream] = {}
        self._locks: WeakValueDictionary[Key, asyncio.Lock] = WeakValueDictionary()
        self._ended = False

    async def ensure(self, key: Key, kind: type[Held], connect: Callable[[], Awaitable[Held]]) -> Held:
        """The socket under `key`, connected anew if it has closed. Concurrent callers share one."""
        async with self._locks.setdefault(key, asyncio.Lock()):
            held = self._held.get(key)
            if isinstance(held, kind) and held.open:
                return held
            await self.release(key)
            self._check_room()
            fresh = await connect()
            try:
                self._check_room()  # other calls ran in the meantime
            except NeverSent:
                await fresh.aclose()
                raise
            self._held[key] = fresh
            return fresh

    def get(self, key: Key, kind: type[Held], opener: str) -> Held:
        held = self._held.get(key)
        if not isinstance(held, kind):
            raise NeverSent(f"This stream is not open in this run. Call {opener} first.", kind="invalid")
        return held

    async def release(self, key: Key) -> None:
        if held := self._held.pop(key, None):
            await held.aclose()

    async def aclose(self) -> None:
        self._ended = True
        await asyncio.gather(*map(self.release, list(self._held)))

    def _check_room(self) -> None:
        if self._ended:
            raise NeverSent("The run has ended.", kind="refused")
        if len(self._held) >= MAX_SOCKETS:
            message = f"A run may hold {MAX_SOCKETS} device sockets. Close some, or split the job into runs."
            raise NeverSent(message, kind="limit")

"""Who runs next."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator


class Slots:
    """Nobody holds more than their share. A slot that comes free goes to whoever waits and holds fewest."""

    def __init__(self, total: int, share: int) -> None:
        self.total = total
        self.share = share
        self._held: Counter[object] = Counter()
        self._waiting: dict[asyncio.Event, object] = {}

    @property
    def running(self) -> int:
        return self._held.total()

    @property
    def queued(self) -> int:
        return len(self._waiting)

    @contextlib.asynccontextmanager
    async def taken_by(self, owner: object) -> AsyncIterator[None]:
        self._waiting[turn := asyncio.Event()] = owner
        try:
            self._hand_out()
            await turn.wait()
            yield
        finally:
            if turn.is_set():
                self._held -= Counter([owner])
                self._hand_out()
            else:
                del self._waiting[turn]

    def _hand_out(self) -> None:
        while self._waiting and self.running < self.total:
            turn, owner = min(self._waiting.items(), key=lambda waiter: self._held[waiter[1]])
            if self._held[owner] >= self.share:
                return
            del self._waiting[turn]
            self._held[owner] += 1
            turn.set()

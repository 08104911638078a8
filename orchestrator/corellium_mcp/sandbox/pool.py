"""Guests started ahead of need, so that a run does not wait for one. Each still serves one run."""

import asyncio
import logging
import os
from collections import deque
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from corellium_mcp.sandbox.base import Guest, Sandbox, SandboxUnavailable, _may_be_gone, _parser_of

if TYPE_CHECKING:
    from corellium_bridge.channel._channel import MessageChannel

log = logging.getLogger(__name__)

_CLOSING = "The server is shutting down."


@dataclass(frozen=True)
class Pacing:
    """When the pool does its chores, in seconds. Starting a guest takes CPU that a run could use."""

    after_reply: float = 0.02
    during_run: float = 1.0
    shrink_after: float = 60.0
    first_retry: float = 1.0
    last_retry: float = 60.0
    parallel_starts: int = max(2, os.cpu_count() or 2)


class Pool:
    """A Sandbox over another. It keeps `size` guests waiting, and up to `burst_size` after it ran dry."""

    def __init__(self, inner: Sandbox, size: int, burst_size: int, pacing: Pacing | None = None) -> None:
        self._inner = inner
        self._size = self._target = size
        self._burst_size = max(size, burst_size) if size else 0
        self._pacing = pacing or Pacing()
        self._loop = asyncio.get_running_loop()
        self._idle: dict[Guest, asyncio.Task[None]] = {}  # oldest first, each with its death watch
        self._spent: list[Guest] = []
        self._waiters: deque[asyncio.Future[Guest]] = deque()
        self._starting: set[asyncio.Task[None]] = set()
        self._background: set[asyncio.Task[None]] = set()
        self._chores: asyncio.TimerHandle | None = None
        self._chores_at = 0.0
        self._shrinking: asyncio.TimerHandle | None = None
        self._retry_delay = 0.0
        self._retry_at = 0.0
        self._proven = False  # whether the last start worked
        self._closed = False
        self._schedule_chores(0)

    @property
    def waiting(self) -> int:
        """How many guests are ready for a run."""
        return len(self._idle)

    async def start(self) -> Guest:
        if self._closed:
            raise SandboxUnavailable(_CLOSING)
        guest = self._take_idle() or await self._wait_for_guest()
        guest.watch_limits()
        self._retry_delay = self._retry_at = 0.0
        self._schedule_chores(self._pacing.during_run if self._idle else self._pacing.after_reply)
        self._postpone_shrinking()
        return _Lease(guest, self._retire)

    async def aclose(self) -> None:
        self._closed = True
        for timer in (self._chores, self._shrinking):
            if timer:
                timer.cancel()
        while waiter := self._next_waiter():
            waiter.set_exception(SandboxUnavailable(_CLOSING))
        for task in self._starting:
            task.cancel()
        self._keep_idle(0)
        await asyncio.gather(*self._background, return_exceptions=True)
        await self._inner.aclose()

    def _take_idle(self) -> Guest | None:
        while self._idle:
            guest = next(iter(self._idle))
            self._idle.pop(guest).cancel()
            if not _may_be_gone(guest):
                return guest
            self._retire(guest)
        return None

    async def _wait_for_guest(self) -> Guest:
        if self._proven:
            self._target = min(self._target + 1, self._burst_size)
        waiter: asyncio.Future[Guest] = self._loop.create_future()
        self._waiters.append(waiter)
        self._launch(spares=0)
        try:
            return await waiter
        except asyncio.CancelledError:
            if waiter in self._waiters:
                self._waiters.remove(waiter)
            elif not waiter.cancelled() and waiter.exception() is None:
                self._place(waiter.result())
            self._postpone_shrinking()
            raise

    def _next_waiter(self) -> asyncio.Future[Guest] | None:
        while self._waiters:
            if not (waiter := self._waiters.popleft()).done():
                return waiter
        return None

    def _launch(self, spares: int) -> None:
        wanted = min(len(self._waiters) + spares, self._pacing.parallel_starts)
        while not self._closed and len(self._starting) < wanted:
            self._starting.add(self._spawn(self._start_one()))

    async def _start_one(self) -> None:
        try:
            guest = await self._inner.start()
        except Exception as error:
            self._failed(error)
        else:
            self._proven = True
            self._place(guest)
        finally:
            self._starting.discard(asyncio.current_task())
        self._launch(spares=0)
        self._schedule_chores(self._pacing.after_reply)

    def _failed(self, error: Exception) -> None:
        if self._proven or not self._retry_delay:
            log.warning("No sandbox could start: %s", error)
        self._proven = False
        self._back_off()
        # Runs that have a start of their own under way keep waiting for it.
        while len(self._waiters) >= len(self._starting) and (waiter := self._next_waiter()):
            waiter.set_exception(error)

    def _back_off(self) -> None:
        doubled = max(self._retry_delay * 2, self._pacing.first_retry)
        self._retry_delay = min(doubled, self._pacing.last_retry)
        self._retry_at = self._loop.time() + self._retry_delay

    def _place(self, guest: Guest) -> None:
        if waiter := self._next_waiter():
            waiter.set_result(guest)
        elif len(self._idle) < self._target and not self._closed:
            self._idle[guest] = self._spawn(self._replace_when_dead(guest))
        else:
            self._retire(guest)

    async def _replace_when_dead(self, guest: Guest) -> None:
        await guest.channel.closed.wait()
        del self._idle[guest]
        self._back_off()  # whatever killed it may kill the next one too
        self._retire(guest)

    def _retire(self, guest: Guest) -> None:
        guest.channel.close()
        self._spent.append(guest)
        if self._closed:
            self._destroy_spent()
        self._schedule_chores(self._pacing.after_reply)

    def _destroy_spent(self) -> None:
        while self._spent:
            self._spawn(self._spent.pop().destroy())

    def _schedule_chores(self, delay: float) -> None:
        when = self._loop.time() + delay
        if self._closed or (self._chores and self._chores_at <= when):
            return
        if self._chores:
            self._chores.cancel()
        self._chores, self._chores_at = self._loop.call_later(delay, self._do_chores), when

    def _do_chores(self) -> None:
        self._chores = None
        self._destroy_spent()
        missing = self._target - len(self._idle)
        if missing <= 0:
            return
        if (pause := self._retry_at - self._loop.time()) > 0:
            self._schedule_chores(pause)
        else:
            self._launch(spares=missing if self._proven else 1)

    def _postpone_shrinking(self) -> None:
        if self._shrinking:
            self._shrinking.cancel()
        if self._target > self._size and not self._closed:
            self._shrinking = self._loop.call_later(self._pacing.shrink_after, self._keep_idle, self._size)

    def _keep_idle(self, count: int) -> None:
        self._target = count
        while len(self._idle) > count:
            guest, watch = self._idle.popitem()
            watch.cancel()
            self._retire(guest)
        self._destroy_spent()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return task


class _Lease:
    """A guest whose removal does not hold up the reply."""

    def __init__(self, guest: Guest, retire: Callable[[Guest], None]) -> None:
        self.level = guest.level
        self.channel: MessageChannel = guest.channel
        self.start_parser = _parser_of(guest)
        self._guest = guest
        self._retire: Callable[[Guest], None] | None = retire

    def watch_limits(self) -> None:
        self._guest.watch_limits()

    async def explain_exit(self) -> str:
        return await self._guest.explain_exit()

    async def destroy(self) -> None:
        if retire := self._retire:
            self._retire = None
            retire(self._guest)

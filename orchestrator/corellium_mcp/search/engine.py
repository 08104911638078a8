"""Keeps a remote engine from ever failing or holding up a search."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Protocol, TypeVar

from corellium_mcp.search.corpus import Entry
from corellium_spec.discovery.documents import Kind

BUILD_PATIENCE = 3.0
"""Seconds that searches wait for the first build."""
SEARCH_PATIENCE = 1.0
RETRY_AFTER = 30.0

T = TypeVar("T")
log = logging.getLogger(__name__)


class EngineError(Exception):
    """The message completes "Meilisearch ...", and ends with the fix."""


class RemoteIndex(Protocol):
    def build(self) -> None: ...

    def retrieve(self, terms: Mapping[str, float], kind: Kind | None, count: int) -> list[Entry]: ...


class Engine:
    def __init__(self, index: RemoteIndex) -> None:
        self._index = index
        self._build = _in_background(index.build)
        self._retry_at: float | None = None
        self.failing = False
        self._notice: str | None = None
        self.outages = 0

    async def retrieve(self, terms: Mapping[str, float], kind: Kind | None, count: int) -> list[Entry] | None:
        """None if the embedded index must answer."""
        if self.failing and not self._may_try_again():
            return None
        try:
            await _within(BUILD_PATIENCE, self._build, "is slow to answer or is still building its index.")
        except EngineError as error:
            self._fail(error, rest=self._build.done())
            return None
        try:
            search = _in_background(lambda: self._index.retrieve(terms, kind, count))
            found = await _within(
                SEARCH_PATIENCE, search, f"took over {SEARCH_PATIENCE:g} s. Check its load."
            )
        except EngineError as error:
            self._fail(error, rest=True)
            return None
        self.failing = False
        return found

    def take_notice(self) -> str | None:
        """Once for each outage."""
        notice, self._notice = self._notice, None
        return notice

    def _may_try_again(self) -> bool:
        """After a rest, a build in the background shows whether the engine is back. No search waits for it."""
        if self._retry_at is None:
            return self._build.done()
        if time.monotonic() >= self._retry_at:
            self._retry_at = None
            self._build = _in_background(self._index.build)
        return False

    def _fail(self, error: EngineError, rest: bool) -> None:
        if not self.failing:
            self.outages += 1
            self._notice = f"Note: the embedded index is answering, because Meilisearch {error}"
            log.warning("%s", self._notice)
        self.failing = True
        self._retry_at = time.monotonic() + RETRY_AFTER if rest else None


async def _within(seconds: float, work: Future[T], too_slow: str) -> T:
    if not work.done():
        waiter = asyncio.wrap_future(work)
        try:
            await asyncio.wait([waiter], timeout=seconds)
        finally:
            if not waiter.cancel():
                waiter.exception()  # seen, so asyncio does not log it
    if not work.done():
        raise EngineError(too_slow)
    return work.result()


def _in_background(call: Callable[[], T]) -> Future[T]:
    """In a daemon thread, since an executor's threads would hold up the exit while a server stalls."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, name="meilisearch", daemon=True).start()
    return future

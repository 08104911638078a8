"""Keeps each run's record as it goes, and answers for the runs of earlier and other servers."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from corellium_bridge.errors import CallError
from corellium_mcp.runs._database import Database, Update
from corellium_mcp.runs._errors import Locked, RecordsError
from corellium_mcp.runs._wording import Fields, from_record, without_images

T = TypeVar("T")

logger = logging.getLogger(__name__)

LOCK_SECONDS = 2
_RETRY_SECONDS = 0.01
_RUNS_BETWEEN_PRUNES = 50


class Records:
    """Its calls raise RecordsError."""

    def __init__(self, folder: Path, audience: str) -> None:
        self._database = Database(folder, audience)
        # One thread, so that the database sees one call at a time, in the order asked.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="records")
        self._ended = 0

    async def save(self, update: Update) -> None:
        await self._call(self._database.save, update)

    async def reply(self, run_id: str) -> Fields | None:
        def read() -> Fields | None:
            if (stored := self._database.load(run_id)) is None:
                return None
            if stored.ended:
                return without_images(stored.reply)
            return from_record(stored.reply, stored.changes, interrupted=stored.interrupted)

        return await self._call(read)

    async def ages(self) -> dict[str, float]:
        return await self._call(self._database.ages)

    async def ask_to_cancel(self, run_id: str) -> None:
        await self._call(self._database.ask_to_cancel, run_id)

    async def is_cancel_asked(self, run_id: str) -> bool:
        return await self._call(self._database.is_cancel_asked, run_id)

    async def prune_if_due(self) -> None:
        """After a server's first run, and then now and again."""
        self._ended += 1
        if self._ended % _RUNS_BETWEEN_PRUNES == 1:
            await self._call(self._database.prune, time.time())

    async def aclose(self) -> None:
        await self._call(self._database.close)
        self._thread.shutdown(wait=False)

    async def _call(self, work: Callable[..., T], *arguments: object) -> T:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + LOCK_SECONDS
        while True:
            try:
                return await loop.run_in_executor(self._thread, work, *arguments)
            except Locked:
                if loop.time() >= deadline:
                    raise
            await asyncio.sleep(_RETRY_SECONDS)


class Record:
    """One run's record, and the bridge's `Journal`. A record that exists has every write that its run has sent."""

    def __init__(self, records: Records, run_id: str, started: float, snapshot: Callable[[], Fields]) -> None:
        """`snapshot` gives the reply as it stands, without its changes, and cheaply."""
        self.problem: str | None = None
        """Why the last attempt to save failed."""
        self._records = records
        self._run_id = run_id
        self._started = started
        self._snapshot = snapshot
        self._changes: dict[int, Fields | None] = {}
        self._fresh: dict[int, None] = {}
        self._left_running: list[dict[str, str]] = []
        self._final: Fields | None = None
        self._saved: Fields | None = None
        self._sync = False
        self._asked = self._answered = 0
        self._saver: asyncio.Task[None] | None = None
        self._attempted = asyncio.Event()

    def note(self, number: int, change: Fields | None, left_running: list[dict[str, str]]) -> None:
        self._sync = self._sync or number not in self._changes
        self._changes[number], self._fresh[number], self._left_running = change, None, left_running
        self._ask()

    async def secure(self) -> None:
        await self.save()
        # With no record at all, nobody can be misled by one that lacks this write.
        if self.problem and self._saved is not None:
            message = f"The write was not sent, because the run's record cannot take it. {self.problem}"
            raise CallError(message, kind="refused")

    async def save(self, final: Fields | None = None) -> None:
        """Return after an attempt that began after this call. `problem` tells how it went."""
        self._final = final or self._final
        wanted = self._ask()
        while self._answered < wanted:
            await self._attempted.wait()

    async def is_cancel_asked(self) -> bool:
        with contextlib.suppress(RecordsError):
            return await self._records.is_cancel_asked(self._run_id)
        return False

    def _ask(self) -> int:
        """Those who ask at about the same time share one transaction."""
        self._asked += 1
        self._saver = self._saver or asyncio.create_task(self._save_while_asked())
        return self._asked

    async def _save_while_asked(self) -> None:
        while self._answered < (asked := self._asked):
            try:
                await self._attempt()
                self.problem = None
            except Exception as error:
                if self.problem is None:
                    is_bug = not isinstance(error, RecordsError)
                    logger.warning("Run %s is not being recorded. %s", self._run_id, error, exc_info=is_bug)
                self.problem = str(error) or type(error).__name__
            self._answered = asked
            self._attempted.set()
            self._attempted.clear()
        self._saver = None

    async def _attempt(self) -> None:
        left_running = {"left_running": self._left_running} if self._left_running else {}
        reply = self._final or self._snapshot() | left_running
        ended = self._final is not None
        if reply == self._saved and (ended or not self._fresh):
            return
        fresh, sync, self._fresh, self._sync = self._fresh, self._sync, {}, False
        try:
            await self._records.save(
                Update(self._run_id, self._started, reply, ended, self._changes, [*fresh], sync)
            )
        except RecordsError:
            self._fresh, self._sync = fresh | self._fresh, sync or self._sync
            raise
        self._saved = reply
        if ended:
            self._changes = {}

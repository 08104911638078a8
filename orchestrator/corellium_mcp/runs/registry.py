"""Starts runs, queues them, and finds the recent ones: its own in memory, and any other's in the records."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from corellium_bridge.config import Limits
from corellium_bridge.errors import over_limit
from corellium_mcp.runs._errors import CannotRun, RecordsError
from corellium_mcp.runs._life import GRACE_SECONDS, Run
from corellium_mcp.runs._records import Records
from corellium_mcp.runs._wording import LISTED_CHANGES_TOKENS, LISTED_TOKENS, Fields, Listing, with_warnings
from corellium_mcp.runs.reply import RunReply, plain_reply
from corellium_mcp.settings.model import Level

__all__ = [
    "GRACE_SECONDS",
    "LISTED_CHANGES_TOKENS",
    "LISTED_TOKENS",
    "REMEMBERED_RUNS",
    "REMEMBERED_WITH_IMAGES",
    "CannotRun",
    "Registry",
]

logger = logging.getLogger(__name__)

REMEMBERED_RUNS = 200
REMEMBERED_WITH_IMAGES = 10


class Registry:
    def __init__(self, limits: Limits, level: Level, records: Records | None = None) -> None:
        self._limits = limits
        self._level = level
        self._records = records
        self._slots = asyncio.Semaphore(limits.concurrent_runs)
        self._runs: dict[str, Run] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, execute: Callable[[Run], Awaitable[None]], timeout_ms: float) -> Run:
        if len(self._unfinished()) >= self._limits.concurrent_runs + self._limits.queued_runs:
            advice = "Wait for a run to end, or cancel one. Calling with no arguments lists them."
            raise CannotRun(
                over_limit("The queue of runs", "queued_runs", self._limits.queued_runs, advice).message
            )
        run = Run(self._level, timeout_ms, self._records)
        run.stage = f"Queued behind other runs (CORELLIUM_MAX_CONCURRENT_RUNS={self._limits.concurrent_runs})"
        self._runs[run.id] = run
        task = asyncio.create_task(self._see_through(run, execute))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return run

    def __contains__(self, run_id: str) -> bool:
        return run_id in self._runs

    def find(self, run_id: str) -> Run:
        if run_id not in self._runs:
            raise _unknown(run_id)
        return self._runs[run_id]

    async def recorded(self, run_id: str, *, cancel: bool = False) -> RunReply:
        """A run that is not in memory. With `cancel`, the server that is running it is asked to end it."""
        try:
            fields = await self._records.reply(run_id) if self._records else None
            if self._records and fields and fields["status"] == "running" and cancel:
                await self._records.ask_to_cancel(run_id)
        except RecordsError as error:
            raise CannotRun(f"The record of run {run_id[:80]!r} is out of reach. {error}") from None
        if fields is None:
            raise _unknown(run_id)
        return RunReply(fields)

    def recent(self) -> list[dict[str, Any]]:
        """This server's runs alone."""
        listing = Listing()
        for run in reversed(self._runs.values()):
            if not listing.add(run.reply().fields):
                break
        return listing.entries

    async def listed(self) -> RunReply:
        """The newest runs of every server that shares the records, as many as fit."""
        own = dict(self._runs)
        ages = {run_id: run.started for run_id, run in own.items()}
        listing, problems = Listing(), []
        try:
            ages |= await self._records.ages() if self._records else {}
        except RecordsError as error:
            problems.append(f"Only this server's runs are listed. {error}")
        for rank, run_id in enumerate(sorted(ages, key=ages.__getitem__, reverse=True)):
            try:
                reply = await (own[run_id].current() if run_id in own else self.recorded(run_id))
            except CannotRun as error:
                problems.append(str(error))
                reply = None
            if reply is None or not listing.add(reply.fields):
                result: Fields = {"runs": listing.entries, "older_runs": len(ages) - rank}
                break
        else:
            result = {"runs": listing.entries}
        return RunReply(with_warnings(plain_reply(result=result).fields, problems))

    def interrupt(self) -> None:
        """End every run, because the server is stopping."""
        for run in self._unfinished():
            run.interrupt()

    async def finished(self) -> None:
        for run in self._unfinished():
            await run.finished.wait()

    async def aclose(self) -> None:
        self.interrupt()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._record_again()
        if self._records:
            await self._records.aclose()

    def _unfinished(self) -> list[Run]:
        return [run for run in self._runs.values() if not run.finished.is_set()]

    async def _see_through(self, run: Run, execute: Callable[[Run], Awaitable[None]]) -> None:
        await run.live(self._slots, execute)
        self._forget_old()
        if self._records and run.record and not run.record.problem:
            await self._record_again()
            with contextlib.suppress(RecordsError):
                await self._records.prune_if_due()

    async def _record_again(self) -> None:
        """Runs that ended while the records were out of reach."""
        records = (run.record for run in self._runs.values())
        await asyncio.gather(*(record.save() for record in records if record and record.problem))

    def _forget_old(self) -> None:
        finished = [run for run in self._runs.values() if run.finished.is_set()]
        for run in finished[:-REMEMBERED_RUNS]:
            del self._runs[run.id]
        for run in finished[-REMEMBERED_RUNS:-REMEMBERED_WITH_IMAGES]:
            run.drop_images()


def _unknown(run_id: str) -> CannotRun:
    return CannotRun(
        f"This server knows no run {run_id[:80]!r}. Call with no arguments to list recent runs. "
        "`corellium-mcp audit show` has the writes of older ones."
    )

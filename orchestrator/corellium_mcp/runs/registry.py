"""Starts runs, queues them, and remembers the recent ones."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from corellium_bridge.config import Limits
from corellium_bridge.errors import over_limit
from corellium_bridge.trim import estimate_tokens
from corellium_mcp.runs.reply import fit_records
from corellium_mcp.runs.run import Run
from corellium_mcp.sandbox.base import SandboxUnavailable
from corellium_mcp.settings.model import Level

logger = logging.getLogger(__name__)

REMEMBERED_RUNS = 200
REMEMBERED_WITH_IMAGES = 10
LISTED_TOKENS = 5500
LISTED_CHANGES_TOKENS = 1500
# How long the reply waits for the answer to a write that had already left.
GRACE_SECONDS = 0.5


class CannotRun(Exception):
    """The message names the cause and the way forward."""


class Registry:
    def __init__(self, limits: Limits, level: Level) -> None:
        self._limits = limits
        self._level = level
        self._slots = asyncio.Semaphore(limits.concurrent_runs)
        self._runs: dict[str, Run] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def start(self, execute: Callable[[Run], Awaitable[None]], timeout_ms: float) -> Run:
        if len(self._tasks) >= self._limits.concurrent_runs + self._limits.queued_runs:
            advice = "Wait for a run to end, or cancel one. Calling with no arguments lists them."
            raise CannotRun(
                over_limit("The queue of runs", "queued_runs", self._limits.queued_runs, advice).message
            )
        run = Run(self._level, timeout_ms)
        self._runs[run.id] = run
        self._tasks[run.id] = asyncio.create_task(self._supervise(run, execute))
        return run

    def find(self, run_id: str) -> Run:
        if run_id not in self._runs:
            raise CannotRun(
                f"This server knows no run {run_id[:80]!r}. Call with no arguments to list recent runs. "
                "`corellium-mcp audit show` has the writes of older ones."
            )
        return self._runs[run_id]

    def recent(self) -> list[dict[str, Any]]:
        listed: list[dict[str, Any]] = []
        room = LISTED_TOKENS
        for run in reversed(self._runs.values()):
            fields = run.reply().fields
            changes = fit_records(fields["changes"], LISTED_CHANGES_TOKENS)
            entry = {"run_id": run.id, "status": run.status, "changes": changes}
            if more := len(fields["changes"]) - len(changes) + fields.get("omitted", {}).get("changes", 0):
                entry["more_changes"] = more
            if fields["logs"]:
                entry["logs"] = [line[:120] for line in fields["logs"][-3:]]
            if fields["artifacts"]:
                entry["artifacts"] = [artifact["path"] for artifact in fields["artifacts"][:3]]
            if (room := room - estimate_tokens(entry)) < 0:
                break
            listed.append(entry)
        return listed

    async def aclose(self) -> None:
        for run_id in self._tasks:
            self._runs[run_id].cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _supervise(self, run: Run, execute: Callable[[Run], Awaitable[None]]) -> None:
        try:
            # It expires only when the run has been stopped, which ends the work and leaves the clean-up alone.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None) as run.interruption:
                    await self._take_turn(run, execute)
        except (CannotRun, SandboxUnavailable) as error:
            run.stop("failed", str(error))
        except Exception as error:
            logger.exception("A bug in run %s", run.id)
            run.stop("failed", f"The server failed with {type(error).__name__}. This is a bug: see its log.")
        finally:
            run.interruption = None
            await run.finish(GRACE_SECONDS)
            del self._tasks[run.id]
            self._forget_old()

    async def _take_turn(self, run: Run, execute: Callable[[Run], Awaitable[None]]) -> None:
        if run.status != "running":
            return
        run.stage = f"Queued behind other runs (CORELLIUM_MAX_CONCURRENT_RUNS={self._limits.concurrent_runs})"
        async with self._slots:
            run.await_sandbox()
            await execute(run)

    def _forget_old(self) -> None:
        finished = [run for run in self._runs.values() if run.id not in self._tasks]
        for run in finished[:-REMEMBERED_RUNS]:
            del self._runs[run.id]
        for run in finished[-REMEMBERED_RUNS:-REMEMBERED_WITH_IMAGES]:
            run.drop_images()

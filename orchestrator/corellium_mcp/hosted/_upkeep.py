"""What a replica does between requests: it watches its stores, catches up after an outage, and drains."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Coroutine, Iterator
from typing import Any, TypeVar

from corellium_mcp._team import Team
from corellium_mcp.database._base import DatabaseError
from corellium_mcp.runs._life import Run
from corellium_mcp.storage._storage import StorageError
from corellium_mcp.telemetry._metrics import Metrics

T = TypeVar("T")

logger = logging.getLogger(__name__)

_ROUND_SECONDS = 2
_DRAIN_POLL_SECONDS = 0.05
_LAST_REPLIES_SECONDS = 5


class Upkeep:
    def __init__(self, team: Team) -> None:
        self.metrics = Metrics()
        self._team = team
        self._tasks: set[asyncio.Task[Any]] = set()
        self._requests = 0
        self._down: set[str] = set()
        self._checking: asyncio.Future[Any] | None = None
        self.metrics.watch(
            running=lambda: team.slots.running,
            queued=lambda: team.slots.queued,
            asking=lambda: sum(run.desk.question is not None for run in self._unfinished()),
            database_up=lambda: "database" not in self._down,
            audit_backlog=lambda: team.chain.backlog if team.chain else 0,
        )

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """For what must outlive its request. A drain waits for it."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    @contextlib.contextmanager
    def answering(self) -> Iterator[None]:
        """Around a request that a drain waits for."""
        self._requests += 1
        try:
            yield
        finally:
            self._requests -= 1

    async def readiness(self) -> dict[str, str]:
        """Anybody may ask, so causes go to the log, and those who ask at once share one check."""
        team = self._team
        if self._checking is None or self._checking.done():
            self._checking = asyncio.gather(
                self._check_database(), self._check("artifacts", team.storage.check())
            )
        await asyncio.shield(self._checking)
        team.people.refresh()
        return {
            **{name: "down" if name in self._down else "ok" for name in ("database", "artifacts")},
            "access_file": "wrong" if team.people.problem else "ok",
            "server": "draining" if team.parts.closing else "ok",
        }

    async def keep_up(self) -> None:
        """Until cancelled."""
        has_resealed = False
        while True:
            if await self._check_database():
                await asyncio.gather(*(runs.record_again() for runs in self._team.registries.values()))
                has_resealed = has_resealed or await self._reseal()
            await asyncio.sleep(_ROUND_SECONDS)

    async def drain(self) -> None:
        """No script starts from here on. All else is still answered, since runs may need an approval to end."""
        self._team.parts.closing = True
        logger.info("Draining", extra={"runs": len(self._unfinished())})
        await self._until_idle(self._team.settings.team.drain_seconds)

    async def finish(self) -> None:
        """Interrupt what is left, and let the replies that say so leave."""
        await self._team.interrupt()
        await self._until_idle(_LAST_REPLIES_SECONDS)
        for task in self._tasks:
            task.cancel()

    async def _until_idle(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._unfinished() or self._requests or self._tasks or self._is_behind():
                    await asyncio.sleep(_DRAIN_POLL_SECONDS)

    def _is_behind(self) -> bool:
        team = self._team
        return bool(team.chain and team.chain.backlog) or any(
            runs.unrecorded() for runs in team.registries.values()
        )

    def _unfinished(self) -> list[Run]:
        return [run for runs in self._team.registries.values() for run in runs.unfinished()]

    async def _check_database(self) -> bool:
        database = self._team.database
        return await self._check("database", database.write(database.announce, sync=False))

    async def _check(self, name: str, check: Awaitable[object]) -> bool:
        try:
            await check
        except (DatabaseError, StorageError) as error:
            if name not in self._down:
                logger.error("Not ready. %s", error)
            self._down.add(name)
            return False
        if name in self._down:
            logger.info("Back up", extra={"store": name})
        self._down.discard(name)
        return True

    async def _reseal(self) -> bool:
        try:
            _, resealed, unreadable = await self._team.tokens.census(reseal=True)
        except DatabaseError:
            return False
        if resealed:
            logger.info("Tokens were put under the current key", extra={"tokens": resealed})
        if unreadable and not self._team.is_demo:
            logger.warning(
                "%d stored tokens open under no key. Put the last key in CORELLIUM_OTHER_SECRET_KEY, "
                "or their people must enter them again.",
                unreadable,
            )
        return True

"""Keeps one run's record as it goes."""

import asyncio
import contextlib
import logging
from collections.abc import Callable

from corellium_bridge.errors import CallError
from corellium_mcp.database._base import DatabaseError
from corellium_mcp.runs._asking import Desk
from corellium_mcp.runs._records import Asked, Orders, Records, Update
from corellium_mcp.runs._wording import Fields

logger = logging.getLogger(__name__)

_HELD_POLL_SECONDS = 0.2


class Record:
    """The bridge's `Journal`. A record that exists has every write that its run has sent."""

    def __init__(
        self, records: Records, run_id: str, started: float, snapshot: Callable[[], Fields], desk: Desk
    ) -> None:
        """`snapshot` gives the reply as it stands, without its changes, and cheaply."""
        self.problem: str | None = None
        """Why the last attempt to save failed."""
        self.client: str | None = None
        self.script: str | None = None
        self._records = records
        self._run_id = run_id
        self._started = started
        self._snapshot = snapshot
        self._desk = desk
        self._changes: dict[int, Fields | None] = {}
        self._fresh: dict[int, None] = {}
        self._left_running: list[dict[str, str]] = []
        self._final: Fields | None = None
        self._saved: tuple[Fields, Asked | None] | None = None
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
        if self._records.shared:
            problem = self.problem or await self._wait_while_held()
        else:
            # With no record at all, nobody can be misled by one that lacks this write.
            problem = self._saved and self.problem
        if problem:
            message = f"The write was not sent, because the run's record cannot take it. {problem}"
            raise CallError(message, kind="refused")

    async def save(self, final: Fields | None = None) -> None:
        """Return after an attempt that began after this call. `problem` tells how it went."""
        self._final = final or self._final
        wanted = self._ask()
        while self._answered < wanted:
            await self._attempted.wait()

    async def orders(self) -> Orders:
        with contextlib.suppress(DatabaseError):
            return await self._records.orders(self._run_id)
        return Orders()

    def update(self) -> Update:
        """As things stand."""
        left_running = {"left_running": self._left_running} if self._left_running else {}
        question = self._desk.question
        return Update(
            self._run_id,
            self._started,
            self._final or self._snapshot() | left_running,
            self._final is not None,
            self._changes,
            [*self._fresh],
            self._sync,
            Asked(question.id, question.text) if question else None,
            self.client,
            self.script,
        )

    async def _wait_while_held(self) -> str | None:
        """A broken stream may be the person's cancel. Nothing is sent until the call comes again."""
        try:
            while (orders := await self._records.orders(self._run_id)).cut_off or orders.cancel:
                await asyncio.sleep(_HELD_POLL_SECONDS)
        except DatabaseError as error:
            return str(error)
        return "The run counts as interrupted." if orders.given_up else None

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
                    is_bug = not isinstance(error, DatabaseError)
                    logger.warning("Run %s is not being recorded. %s", self._run_id, error, exc_info=is_bug)
                self.problem = str(error) or type(error).__name__
            self._answered = asked
            self._attempted.set()
            self._attempted.clear()
        self._saver = None

    async def _attempt(self) -> None:
        update = self.update()
        if (update.reply, update.question) == self._saved and (update.ended or not update.fresh):
            return
        self._fresh, self._sync = {}, False
        try:
            await self._records.save(update)
        except DatabaseError:
            self._fresh, self._sync = dict.fromkeys(update.fresh) | self._fresh, update.sync or self._sync
            raise
        self._saved = update.reply, update.question
        if update.ended:
            self._changes, self.script = {}, None

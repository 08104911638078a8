"""The audit chain in a database: one chain, to which every replica appends in turn."""

import asyncio
import contextlib
import contextvars
import errno
import itertools
import logging
import secrets
from dataclasses import dataclass
from functools import partial
from typing import Any

from corellium_bridge.audit._chain import Queue
from corellium_bridge.audit._log import FIRST_PREVIOUS, linked, timestamp, unlinked
from corellium_bridge.config import MIB
from corellium_mcp.database._base import Connection, Database, DatabaseError

logger = logging.getLogger(__name__)

BACKLOG_BYTES = 64 * MIB
_BATCH_RECORDS = 500
_BATCH_BYTES = 4 * MIB
# Records that nobody waits for gather this long, so that they share a transaction.
_GATHER_SECONDS = 0.02
_RETRY_SECONDS = 0.5
# Losses are counted by whose they are. Beyond this many runs, they are counted as nobody's.
_MOST_LOSSES = 10_000
_WHOSE = ("run", "person", "name", "client", "group")
_INCOMPLETE = (
    "Earlier records of this run were lost while the database could not take them. Run what is left again."
)


@dataclass(frozen=True)
class _Waiting:
    record: bytes
    safe: asyncio.Future[None] | None = None


class DatabaseChain:
    """Records wait in memory until the database has them. Those beyond the bound become one `lost` record a run."""

    def __init__(self, database: Database, backlog_bytes: int = BACKLOG_BYTES) -> None:
        self._database = database
        self._name = secrets.token_hex(8)
        self._serials = itertools.count(1)
        self._waiting: dict[int, _Waiting] = {}
        self._commits: set[asyncio.Future[None]] = set()
        self._room = backlog_bytes
        self._losses: dict[tuple[tuple[str, str], ...], dict[str, Any]] = {}
        self._writer: asyncio.Task[None] | None = None
        self._hurry = asyncio.Event()

    @property
    def backlog(self) -> int:
        """How many records are not in the database yet."""
        return len(self._waiting)

    def queue(self) -> Queue:
        """For one run, or for one record outside any run."""
        return _RunQueue(self)

    async def aclose(self, seconds: float) -> None:
        """Wait this long for the backlog. Close the database afterwards."""
        if (writer := self._writer) is None:
            return
        self._hurry.set()
        try:
            await asyncio.wait([writer], timeout=seconds)
        finally:
            if writer.cancel():
                self._refuse_commits("The server is stopping.")
                lost = self.backlog + sum(loss["records"] for loss in self._losses.values())
                logger.error("The server stops with audit records unwritten.", extra={"records": lost})

    def put(self, event: str, fields: dict[str, Any]) -> bool:
        """False if there is no room for it."""
        if len(record := unlinked(event, fields)) <= self._room:
            self._add(_Waiting(record))
            return True
        if not self._losses:
            logger.error("The audit backlog is full, so records are being lost. The chain will say how many.")
        whose = tuple((name, fields[name]) for name in _WHOSE if name in fields)
        if whose not in self._losses and len(self._losses) >= _MOST_LOSSES:
            whose = ()
        loss = self._losses.setdefault(whose, {**dict(whose), "records": 0, "since": timestamp()})
        loss.update(records=loss["records"] + 1, until=timestamp())
        self._keep_writing()
        return False

    async def commit(self, event: str, fields: dict[str, Any]) -> None:
        """Raises OSError. The record is then withdrawn, unless it has arrived and only the answer was lost."""
        safe = asyncio.get_running_loop().create_future()
        serial = self._add(_Waiting(unlinked(event, fields), safe))
        self._commits.add(safe)
        self._hurry.set()
        try:
            await safe
        finally:
            self._commits.discard(safe)
            self._remove(serial)

    def _add(self, waiting: _Waiting) -> int:
        serial = next(self._serials)
        self._waiting[serial] = waiting
        self._room -= len(waiting.record)
        self._keep_writing()
        return serial

    def _remove(self, serial: int) -> None:
        if waiting := self._waiting.pop(serial, None):
            self._room += len(waiting.record)
            if waiting.safe and not waiting.safe.done():
                waiting.safe.set_result(None)

    def _keep_writing(self) -> None:
        # In no run's context, since it writes for all.
        self._writer = self._writer or asyncio.create_task(self._write(), context=contextvars.Context())

    async def _write(self) -> None:
        pause, problem = _GATHER_SECONDS, None
        try:
            while self._waiting or self._losses:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._hurry.wait(), pause)
                self._hurry.clear()
                try:
                    await self._write_batch()
                except Exception as error:
                    is_bug = not isinstance(error, DatabaseError)
                    if problem is None:
                        logger.warning(
                            "Audit records wait, and writes are refused. %s", error, exc_info=is_bug
                        )
                    pause, problem = _RETRY_SECONDS, error
                    self._refuse_commits("This is a bug: see the server's log." if is_bug else str(error))
                else:
                    if problem is not None:
                        logger.info("Audit records are being written again.")
                    pause, problem = _GATHER_SECONDS, None
        finally:
            self._writer = None

    async def _write_batch(self) -> None:
        batch: dict[int, bytes] = {}
        size = 0
        for serial, waiting in self._waiting.items():
            if len(batch) >= _BATCH_RECORDS or size >= _BATCH_BYTES:
                break
            if waiting.safe is None or not waiting.safe.done():
                batch[serial] = waiting.record
                size += len(waiting.record)
        await self._database.write(partial(self._append, batch))
        for serial in batch:
            self._remove(serial)
        if any(not safe.done() for safe in self._commits) or self.backlog >= _BATCH_RECORDS:
            self._hurry.set()
        while self._losses:
            self._add(_Waiting(unlinked("lost", self._losses.popitem()[1])))

    def _append(self, batch: dict[int, bytes], db: Connection) -> None:
        """An attempt that was given up may have been committed, or may yet be, so it looks at what is there."""
        self._database.take_turn(db, "audit")
        number, end, written = db.execute(
            "SELECT number, substr(record, length(record) - 65, 64), "
            "(SELECT coalesce(max(serial), 0) FROM audit WHERE writer = ?) "
            "FROM audit ORDER BY number DESC LIMIT 1",
            (self._name,),
        ).fetchone() or (0, FIRST_PREVIOUS.encode(), 0)
        previous = end.decode("ascii", "replace")  # A damaged row is for `audit verify` to report.
        rows = []
        for serial, record in batch.items():
            if serial > written:
                line, previous = linked(record, previous)
                number += 1
                rows.append((number, line, self._name, serial))
        if rows:
            places = ", ".join(["(?, ?, ?, ?)"] * len(rows))
            db.execute(f"INSERT INTO audit VALUES {places}", [value for row in rows for value in row])

    def _refuse_commits(self, cause: str) -> None:
        for safe in self._commits:
            if not safe.done():
                safe.set_exception(OSError(errno.EIO, cause))


class _RunQueue:
    def __init__(self, chain: DatabaseChain) -> None:
        self._chain = chain
        self._is_whole = True

    def put(self, event: str, fields: dict[str, Any]) -> None:
        self._is_whole &= self._chain.put(event, fields)

    async def commit(self, event: str, fields: dict[str, Any]) -> None:
        if not self._is_whole:  # The write would stand there without its script or its approval.
            raise OSError(errno.EIO, _INCOMPLETE)
        try:
            await self._chain.commit(event, fields)
        except (OSError, asyncio.CancelledError):
            # It may have arrived all the same. What became of an intent, its `call` record says.
            if event != "intent":
                self.put("undone", {"of": event, **fields})
            raise

    async def aclose(self, seconds: float) -> None:
        """The records outlive the run, in the chain's backlog."""

"""Runs' records in SQLite, in a folder that several servers may share. Every call blocks, and none waits for a lock."""

import contextlib
import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from corellium_mcp.runs._errors import Locked, RecordsError
from corellium_mcp.runs._presence import Presence

VERSION = 1
KEPT_RUNS = 1000
KEPT_SECONDS = 30 * 24 * 3600

_SCHEMA = (
    """CREATE TABLE runs (
        id TEXT PRIMARY KEY,
        audience TEXT NOT NULL,            -- who may see it, as for artifacts
        started REAL NOT NULL,
        server TEXT,                       -- who is running it; NULL once it has ended
        cancel INTEGER NOT NULL DEFAULT 0, -- another server asks for its end
        reply BLOB NOT NULL                -- JSON; until the run has ended, without its changes
    )""",
    "CREATE INDEX runs_by_age ON runs (started, audience, server)",
    """CREATE TABLE changes (              -- of runs that have not ended, in the order of their rowid
        run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        number INTEGER NOT NULL,
        change BLOB NOT NULL,
        UNIQUE (run, number)
    )""",
    f"PRAGMA user_version = {VERSION}",
)

Fields = dict[str, Any]


@dataclass(frozen=True)
class Update:
    run_id: str
    started: float
    reply: Fields
    ended: bool
    changes: Mapping[int, Fields | None]
    """All of them, by number. None stands for a write that was not sent after all."""
    fresh: list[int]
    """The numbers of those that may differ from what is stored."""
    sync: bool
    """Whether it must outlive a power cut too."""


@dataclass(frozen=True)
class Stored:
    reply: Fields
    changes: list[Fields]
    ended: bool
    interrupted: bool


class Database:
    """Opened on first use, and again after any failure, so that mending or deleting the file is enough."""

    def __init__(self, folder: Path, audience: str) -> None:
        self.path = folder / "runs.sqlite"
        self._audience = audience
        self._presence = Presence(folder / "servers")
        self._connection: sqlite3.Connection | None = None
        self._inode = 0

    def save(self, update: Update) -> None:
        """All of it or nothing, so that a stored run never lacks a change that it had then."""
        with self._transaction("IMMEDIATE", sync=update.sync) as db:
            is_new = db.execute("SELECT 1 FROM runs WHERE id = ?", (update.run_id,)).fetchone() is None
            server = None if update.ended else self._presence.announce()
            db.execute(
                "INSERT INTO runs (id, audience, started, server, reply) VALUES (?, ?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET server = excluded.server, reply = excluded.reply",
                (update.run_id, self._audience, update.started, server, orjson.dumps(update.reply)),
            )
            if update.ended:
                db.execute("DELETE FROM changes WHERE run = ?", (update.run_id,))
                return
            for number in list(update.changes) if is_new else update.fresh:
                db.execute(
                    "INSERT INTO changes VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET change = excluded.change",
                    (update.run_id, number, orjson.dumps(update.changes[number])),
                )

    def load(self, run_id: str) -> Stored | None:
        stored, server = self._load(run_id, interrupted=False)
        if server is None or self._presence.is_alive(server):
            return stored
        # Read again: it may have ended the run, and then left, since the first reading.
        return self._load(run_id, interrupted=True)[0]

    def ages(self) -> dict[str, float]:
        """When each run started."""
        with self._transaction() as db:
            return dict(db.execute("SELECT id, started FROM runs WHERE audience = ?", (self._audience,)))

    def ask_to_cancel(self, run_id: str) -> None:
        with self._transaction("IMMEDIATE") as db:
            db.execute("UPDATE runs SET cancel = 1 WHERE id = ? AND audience = ?", (run_id, self._audience))

    def is_cancel_asked(self, run_id: str) -> bool:
        with self._transaction() as db:
            return db.execute("SELECT 1 FROM runs WHERE id = ? AND cancel", (run_id,)).fetchone() is not None

    def prune(self, now: float) -> None:
        """A run that is under way stays, however old."""
        with self._transaction("IMMEDIATE") as db:
            rows = db.execute("SELECT rowid, started, server FROM runs ORDER BY started DESC").fetchall()
            old = [row for rank, row in enumerate(rows) if rank >= KEPT_RUNS or row[1] < now - KEPT_SECONDS]
            gone = [(rowid,) for rowid, _, server in old if not (server and self._presence.is_alive(server))]
            db.executemany("DELETE FROM runs WHERE rowid = ?", gone)
            self._presence.sweep()

    def close(self) -> None:
        self._disconnect()
        self._presence.leave()

    def _load(self, run_id: str, *, interrupted: bool) -> tuple[Stored | None, str | None]:
        with self._transaction() as db:
            query = "SELECT reply, server FROM runs WHERE id = ? AND audience = ?"
            if (row := db.execute(query, (run_id, self._audience)).fetchone()) is None:
                return None, None
            reply, server = row
            rows = db.execute("SELECT change FROM changes WHERE run = ? ORDER BY rowid", (run_id,))
            changes = list(filter(None, (orjson.loads(change) for (change,) in rows)))
            return Stored(orjson.loads(reply), changes, server is None, interrupted and bool(server)), server

    @contextlib.contextmanager
    def _transaction(self, kind: str = "DEFERRED", *, sync: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            db = self._connect()
            db.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
            with db:
                db.execute(f"BEGIN {kind}")
                yield db
        except (sqlite3.Error, OSError, orjson.JSONDecodeError) as error:
            problem = self._explained(error)
            if not isinstance(problem, Locked):
                self._disconnect()
            raise problem from None

    def _connect(self) -> sqlite3.Connection:
        # A file that was deleted would go on taking records, which nobody could ever read.
        if self._connection is not None and self.path.exists() and self.path.stat().st_ino == self._inode:
            return self._connection
        self._disconnect()
        self.path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        db = sqlite3.connect(self.path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            self._prepare(db)
            self._inode = self.path.stat().st_ino
        except BaseException:
            db.close()
            raise
        self._connection = db
        return db

    def _prepare(self, db: sqlite3.Connection) -> None:
        def version() -> int:
            return int(db.execute("PRAGMA user_version").fetchone()[0])

        if version() == 0:
            db.execute("PRAGMA journal_mode = WAL")
            with db:
                db.execute("BEGIN IMMEDIATE")
                for statement in _SCHEMA if version() == 0 else ():
                    db.execute(statement)
        if version() != VERSION:
            raise RecordsError(
                f"{self.path} has format version {version()}, and this release reads {VERSION}. "
                "Upgrade corellium-mcp, or give this server its own CORELLIUM_STATE_DIR."
            )
        db.execute("PRAGMA foreign_keys = ON")

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _explained(self, error: Exception) -> RecordsError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL):
            return Locked(f"{self.path} is locked by another process. Resume or end that process.")
        if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT) or isinstance(
            error, orjson.JSONDecodeError
        ):
            return RecordsError(f"{self.path} is damaged. Move its folder away, and a new one is made.")
        cause = error.strerror if isinstance(error, OSError) else error
        return RecordsError(
            f"{self.path} cannot be used: {cause}. Free some space, or set CORELLIUM_STATE_DIR to another folder."
        )

"""The `artifacts` table. Its calls raise DatabaseError."""

import asyncio
import functools
import secrets
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from corellium_bridge._storing import SEALED, Artifact, Describe
from corellium_bridge.config import MIB
from corellium_mcp.accounts._person import Person
from corellium_mcp.database._base import Connection, Database, T, Work

UPLOAD_URL_SECONDS = 15 * 60
_MOST_AHEAD_BYTES = 64 * MIB
_BATCH_ROWS = 500
_COLUMNS = "id, state, person, owner, run, reach, made, name, bytes, sha256, kind, source"
_REMOVE = "UPDATE artifacts SET state = 'removed', name = NULL, secret = NULL"


@dataclass(frozen=True)
class Row:
    id: str
    state: str
    person: str
    owner: str
    run_id: str
    reach: str
    made: float
    artifact: Artifact


@dataclass(frozen=True)
class Slot:
    """For an artifact to come."""

    person: Person
    run_id: str
    reach: str
    id: str

    @classmethod
    def new(cls, person: Person, run_id: str, reach: str) -> "Slot":
        return cls(person, run_id, reach, secrets.token_hex(16))


class Index:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._server: str | None = None
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def named(self, person: str, run_id: str, name: str) -> Row | None:
        rows = await self._select("person = ? AND run = ? AND name = ?", (person, _text(run_id), _text(name)))
        return rows[0] if rows else None

    async def newest(
        self,
        person: str,
        limit: int,
        start: int = 0,
        run_id: str | None = None,
        *,
        sealed: bool = True,
        reaches: Callable[[str], bool] = lambda reach: True,
    ) -> list[Row]:
        where, values = "person = ? AND state = 'kept'", [person]
        if run_id is not None:
            where, values = f"{where} AND run = ?", [*values, _text(run_id)]
        if not sealed:
            where, values = f"{where} AND kind != ?", [*values, SEALED]

        def select(db: Connection) -> list[Row]:
            found = db.execute(f"SELECT DISTINCT reach FROM artifacts WHERE {where}", values).fetchall()
            if not (allowed := [reach for (reach,) in found if reaches(reach)]):
                return []
            rest = f"reach IN ({_marks(allowed)}) ORDER BY made DESC, id LIMIT ? OFFSET ?"
            return _rows(db, f"{where} AND {rest}", (*values, *allowed, limit, start))

        return await self._database.read(select)

    async def everyones(self) -> list[Row]:
        return await self._select("state = 'kept' ORDER BY made DESC, id", ())

    async def usage(self, person: str) -> tuple[int, int]:
        """The bytes that count towards their quota, and how many artifacts they have."""
        query = "SELECT count(*) FROM artifacts WHERE person = ? AND state = 'kept'"
        return await self._database.read(
            lambda db: (_used(db, person), db.execute(query, (person,)).fetchone()[0])
        )

    async def set_aside(self, slot: Slot, size: int, quota: int, *, is_new: bool) -> int | None:
        """How many bytes it may now have, which is under `size` only at the quota. None if it was given up."""

        def reserve(db: Connection) -> int | None:
            room = quota - _used(db, slot.person.id, but=slot.id)
            if size > room:
                return room
            # So that a large file need not ask for each chunk, nor take what a neighbour needs.
            ahead = min(size, _MOST_AHEAD_BYTES, (room - size) // 16) if size >= MIB else 0
            if is_new:
                _insert(db, slot, state="writing", server=self._announce(db))
            query = "UPDATE artifacts SET bytes = ? WHERE id = ? AND state = 'writing'"
            return size + ahead if db.execute(query, (size + ahead, slot.id)).rowcount else None

        return await self._in_turn(slot, reserve, sync=is_new)

    async def keep(self, slot: Slot, names: Iterator[str], describe: Describe) -> Artifact | None:
        """None if it was given up."""

        def finish(db: Connection) -> Artifact | None:
            name = _free_name(db, slot, names)
            made = describe(name, f"{slot.run_id}/{name}")
            source = None if made.source is None else made.source.encode()
            query = (
                "UPDATE artifacts SET state = 'kept', name = ?, made = ?, bytes = ?, sha256 = ?, kind = ?, "
                "source = ?, server = NULL, uploader = NULL WHERE id = ? AND state = 'writing'"
            )
            values = (name, time.time(), made.bytes, made.sha256, made.kind, source, slot.id)
            return made if db.execute(query, values).rowcount else None

        return await self._in_turn(slot, finish)

    async def expect(self, slot: Slot, names: Iterator[str], secret: str, uploader: bytes) -> str:
        """The name that is now kept for an upload."""

        def insert(db: Connection) -> str:
            name = _free_name(db, slot, names)
            _insert(db, slot, state="awaited", name=name, secret=secret, uploader=uploader)
            return name

        return await self._in_turn(slot, insert)

    async def claim(self, secret: str) -> tuple[Row, bytes] | None:
        """The awaited upload and who asked for it, to the first who comes in time."""
        where, values = "secret = ? AND made > ?", (secret, time.time() - UPLOAD_URL_SECONDS)

        def take(db: Connection) -> tuple[Row, bytes] | None:
            query = f"UPDATE artifacts SET state = 'writing', secret = NULL, server = ? WHERE {where}"
            taken = db.execute(f"{query} RETURNING {_COLUMNS}, uploader", (self._announce(db), *values))
            return next(((_row(found[:-1]), found[-1]) for found in taken.fetchall()), None)

        return await self._database.write(take)

    async def awaiting(self, secret: str) -> str | None:
        """The id of the upload that has this secret."""
        rows = await self._select("secret = ?", (secret,))
        return rows[0].id if rows else None

    async def remove(self, ids: Sequence[str]) -> None:
        """From now on they are not seen and not counted. `forget` follows, once their bytes are gone."""

        def mark(batch: Sequence[str], db: Connection) -> None:
            db.execute(f"{_REMOVE} WHERE id IN ({_marks(batch)})", batch)

        for start in range(0, len(ids), _BATCH_ROWS):
            await self._database.write(functools.partial(mark, ids[start : start + _BATCH_ROWS]))

    async def forget(self, id: str) -> None:
        query = "DELETE FROM artifacts WHERE id = ?"
        await self._database.write(lambda db: db.execute(query, (id,)).rowcount, sync=False)

    async def abandoned(self, busy: Collection[str]) -> list[Row]:
        """Removes what nobody will finish, and gives all that is removed. `busy` is what this server is writing."""

        def sweep(db: Connection) -> list[Row]:
            expired = "DELETE FROM artifacts WHERE state = 'awaited' AND made < ?"
            db.execute(expired, (time.time() - UPLOAD_URL_SECONDS,))
            for id, server in db.execute(
                "SELECT id, server FROM artifacts WHERE state = 'writing'"
            ).fetchall():
                if not (id in busy if server == self._server else self._database.is_alive(db, server)):
                    db.execute(f"{_REMOVE} WHERE id = ? AND state = 'writing'", (id,))
            return _rows(db, "state = 'removed'", ())

        return await self._database.write(sweep)

    def _announce(self, db: Connection) -> str:
        self._server = self._database.announce(db)
        return self._server

    async def _select(self, where: str, values: Sequence[Any]) -> list[Row]:
        return await self._database.read(lambda db: _rows(db, where, values))

    async def _in_turn(self, slot: Slot, work: Work[T], *, sync: bool = True) -> T:
        def alone(db: Connection) -> T:
            self._database.take_turn(db, f"artifacts of {slot.person.id}")
            return work(db)

        # Here too, so that one person's burst waits without holding the database's threads.
        async with self._turns.setdefault(slot.person.id, asyncio.Lock()):
            return await self._database.write(alone, sync=sync)


def _rows(db: Connection, where: str, values: Sequence[Any]) -> list[Row]:
    return list(map(_row, db.execute(f"SELECT {_COLUMNS} FROM artifacts WHERE {where}", values).fetchall()))


def _row(values: Sequence[Any]) -> Row:
    id, state, person, owner, run_id, reach, made, name, size, sha256, kind, source = values
    source = None if source is None else source.decode()
    artifact = Artifact(name, f"{run_id}/{name}", size, sha256, kind, source)
    return Row(id, state, person, owner, run_id, reach, made, artifact)


def _insert(db: Connection, slot: Slot, **more: object) -> None:
    person = slot.person
    fields = {"id": slot.id, "person": person.id, "owner": _text(person.name), "run": slot.run_id}
    row = fields | {"reach": slot.reach, "made": time.time()} | more
    db.execute(f"INSERT INTO artifacts ({', '.join(row)}) VALUES ({_marks(row)})", [*row.values()])


def _used(db: Connection, person: str, but: str = "") -> int:
    total = "SELECT sum(bytes) FROM artifacts WHERE person = ? AND state IN ('kept', 'writing')"
    own = "SELECT sum(bytes) FROM artifacts WHERE id = ? AND state = 'writing'"
    return int(
        db.execute(f"SELECT coalesce(({total}), 0) - coalesce(({own}), 0)", (person, but)).fetchone()[0]
    )


def _free_name(db: Connection, slot: Slot, names: Iterator[str]) -> str:
    query = "SELECT 1 FROM artifacts WHERE person = ? AND run = ? AND name = ? AND id != ?"
    return next(
        name
        for name in names
        if not db.execute(query, (slot.person.id, slot.run_id, name, slot.id)).fetchone()
    )


def _marks(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))


def _text(text: str) -> str:
    """PostgreSQL takes no NUL, and neither engine half a surrogate pair."""
    return text.replace("\0", "?").encode(errors="replace").decode()

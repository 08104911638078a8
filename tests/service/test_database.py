"""The schema's steps, on both engines, and the tokens in it."""

import asyncio
import contextlib
import sqlite3
from dataclasses import replace
from pathlib import Path

import pytest

from corellium_mcp.accounts._tokens import Tokens
from corellium_mcp.database import _schema
from corellium_mcp.database._base import DatabaseError
from corellium_mcp.database._postgres import Postgres
from corellium_mcp.database._sqlite import Sqlite
from corellium_mcp.runs._records import Records
from corellium_mcp.settings._team import TeamSettings
from tests.support.virtual import World, on_virtual_clock

pytestmark = pytest.mark.anyio

OLD, NEW = "o" * 32, "n" * 32


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def opened(request, tmp_path):
    url = request.getfixturevalue("database_url") if request.param == "PostgreSQL" else None
    return lambda: contextlib.aclosing(Postgres(url) if url else Sqlite(tmp_path / "runs"))


def at_version(monkeypatch, version):
    monkeypatch.setattr(_schema, "_STEPS", _schema._STEPS[:version])
    monkeypatch.setattr(_schema, "VERSION", version)


@on_virtual_clock
async def test_records_of_the_first_format_open_whole(tmp_path, monkeypatch):
    """A server of that format wrote the dump, with one run done and one under way. Never write it again."""
    world = World(tmp_path, monkeypatch)
    (world.state / "runs").mkdir(parents=True)
    with contextlib.closing(sqlite3.connect(world.state / "runs/runs.sqlite")) as db:
        db.executescript((Path(__file__).parents[1] / "release/runs-1/dump.sql").read_text())
    async with world.server() as server:
        interrupted, done = await server.listed()
        assert (await server.call(run_id=done["run_id"]))["result"] == "finished"
        assert "warnings" not in await server.call("POST /v1/instances")
    assert [change["id"] for change in done["changes"] + interrupted["changes"]] == ["id-1", "id-2", "id-3"]
    assert interrupted["interrupted"]


@pytest.mark.parametrize("version", range(1, _schema.VERSION))
async def test_each_version_comes_up_to_date_once_however_many_start_together(opened, monkeypatch, version):
    row = "INSERT INTO runs (id, audience, started, reply) VALUES ('kept', 'first', 1.5, ?)"
    with monkeypatch.context() as patched:
        at_version(patched, version)
        async with opened() as earlier:
            await earlier.write(lambda db: db.execute(row, (b'{"result": 7}',)).rowcount)
    async with opened() as one, opened() as other:
        found = await asyncio.gather(*(Records(each, "first").load("kept") for each in (one, other)))
        assert await Tokens(one, TeamSettings(secret_key=NEW), "tenant").census() == (0, 0, 0)
    assert [(stored.started, stored.fields) for stored in found] == [(1.5, {"result": 7})] * 2


async def test_a_later_version_is_refused(opened, monkeypatch):
    async with opened() as later:
        await Records(later, "first").ages()
    at_version(monkeypatch, 2)
    async with opened() as database:
        with pytest.raises(DatabaseError, match="reads up to 2"):
            await Records(database, "first").ages()


async def test_a_key_is_rotated_with_no_token_lost(opened):
    before = TeamSettings(secret_key=OLD)
    during = TeamSettings(secret_key=NEW, other_secret_key=OLD)
    async with opened() as database:
        old, both, new = (
            Tokens(database, each, "tenant") for each in (before, during, replace(before, secret_key=NEW))
        )
        await old.put("first", "the token")
        assert [await each.get("first") for each in (both, new)] == ["the token", None]
        assert await both.census(reseal=True) == (0, 1, 0)
        assert [await each.get("first") for each in (old, new)] == [None, "the token"]


async def test_a_token_opens_for_no_other_person_or_tenant(opened):
    team = TeamSettings(secret_key=NEW)
    async with opened() as database:
        await (tokens := Tokens(database, team, "tenant")).put("first", "the token")
        await database.write(
            lambda db: db.execute("INSERT INTO tokens SELECT 'second', sealed, 0 FROM tokens").rowcount
        )
        assert await tokens.get("second") is await Tokens(database, team, "another").get("first") is None
        assert await tokens.get("first") == "the token"

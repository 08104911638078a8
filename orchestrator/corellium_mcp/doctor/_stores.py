"""The service's database, the tokens in it, and the place of its artifacts."""

import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

from corellium_mcp.accounts._tokens import Tokens
from corellium_mcp.database._base import Connection, Database, DatabaseError
from corellium_mcp.database._opening import open_database
from corellium_mcp.database._reading import PostgresAsItIs, SqliteAsItIs
from corellium_mcp.database._schema import VERSION
from corellium_mcp.doctor.local import _check_writable
from corellium_mcp.sandbox.diagnosis import Finding
from corellium_mcp.settings.model import Settings
from corellium_mcp.storage._storage import Storage, StorageError

_FIRST_WITH_TOKENS = 2


async def check(settings: Settings) -> AsyncIterator[Finding]:
    team, bridge = settings.team, settings.bridge
    yield _check_writable("state", settings.state_dir, "CORELLIUM_STATE_DIR")
    if team.database_url is None:
        yield _check_writable("audit log", bridge.audit_log, "CORELLIUM_AUDIT_LOG")
    try:
        async for finding in _check_database(settings):
            yield finding
    except DatabaseError as error:
        yield Finding("database", "fail", str(error))
    if team.artifacts_url is not None:
        yield await _check_bucket(settings)
        return
    yield _check_writable("artifacts", bridge.artifacts_dir, "CORELLIUM_ARTIFACTS_DIR")
    if team.database_url is not None:
        yield Finding(
            "replicas",
            "warn",
            f"With PostgreSQL and no S3, several replicas must share {bridge.artifacts_dir}, or each finds the "
            "others' artifacts missing. Mount one folder in all, or set CORELLIUM_ARTIFACTS_URL.",
        )


async def _check_database(settings: Settings) -> AsyncIterator[Finding]:
    url = settings.team.database_url
    database = PostgresAsItIs(url) if url else SqliteAsItIs(settings.state_dir / "runs")
    async with aclosing(database):
        if url is None and not os.path.lexists(database.name):
            yield Finding("database", "ok", f"{database.name} (made on first use)")
            return
        if lack := await database.read(lambda db: _lack(db, database.version) if url else None):
            yield Finding("database", "fail", f"{database.name} {lack}")
            return
        if database.version in (0, VERSION):
            state = f"has schema {VERSION}" if database.version else "is empty: the service makes its tables"
            yield Finding("database", "ok", f"{database.name} {state}")
        else:
            detail = f"has schema {database.version}. The service moves it to {VERSION}, which older releases refuse."
            yield Finding("database", "warn", f"{database.name} {detail} Back it up first.")
        if database.version >= _FIRST_WITH_TOKENS:
            yield await _check_tokens(settings, database)


def _lack(db: Connection, version: int) -> str | None:
    """What would keep the service from writing to this PostgreSQL."""
    if db.execute(
        "SELECT pg_is_in_recovery() OR current_setting('default_transaction_read_only')::bool"
    ).fetchone()[0]:
        return "is read-only. CORELLIUM_DATABASE_URL must name the primary, and a role that may write."
    if version < VERSION:
        if not db.execute("SELECT has_schema_privilege(current_schema(), 'CREATE')").fetchone()[0]:
            return (
                "does not let this role make its tables. Make it the owner, or grant it CREATE on the schema."
            )
    elif not db.execute(
        "SELECT has_table_privilege('audit', 'INSERT') AND has_table_privilege('runs', 'UPDATE')"
    ).fetchone()[0]:
        return "does not let this role write. CORELLIUM_DATABASE_URL must name the role that made the tables."
    return None


async def _check_tokens(settings: Settings, database: Database) -> Finding:
    assert settings.tenant is not None
    current, other, neither = await Tokens(database, settings.team, settings.tenant.origin).census()
    counts = f"{current} open with CORELLIUM_SECRET_KEY"
    if settings.team.other_secret_key:
        counts += f", {other} only with CORELLIUM_OTHER_SECRET_KEY"
    if neither:
        return Finding(
            "stored tokens",
            "warn" if current or other else "fail",
            f"{counts}, {neither} with no key. They were stored under another key or CORELLIUM_API_HOST. Put that "
            "key in CORELLIUM_OTHER_SECRET_KEY, or those people must enter their tokens again.",
        )
    if other:
        return Finding(
            "stored tokens", "warn", f"{counts}. Keep that key until the service has moved them all."
        )
    return Finding("stored tokens", "ok", counts)


async def _check_bucket(settings: Settings) -> Finding:
    # A storage that closes clears its state folder of copies, which a running service may be using.
    with tempfile.TemporaryDirectory() as folder:
        apart = replace(settings, state_dir=Path(folder), team=replace(settings.team, database_url=None))
        try:
            async with (
                aclosing(open_database(apart)) as database,
                aclosing(Storage(apart, database)) as storage,
            ):
                await storage.check()
        except StorageError as error:
            return Finding("artifacts", "fail", str(error))
    return Finding(
        "artifacts", "ok", f"{settings.team.artifacts_url}: a small object was written, read and removed"
    )

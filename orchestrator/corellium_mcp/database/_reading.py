"""The database for commands that only look. A migration would lock out the servers of an older release."""

import sqlite3

from corellium_mcp.database import _schema
from corellium_mcp.database._base import Connection
from corellium_mcp.database._postgres import Postgres
from corellium_mcp.database._sqlite import Sqlite


class PostgresAsItIs(Postgres):
    version = 0
    """Of its schema, once it has been read. 0 if it has none."""

    def _migrate(self, db: Connection) -> None:
        if db.execute("SELECT to_regclass('schema_version')").fetchone()[0]:
            self.version = db.execute("SELECT max(version) FROM schema_version").fetchone()[0]
        _schema.refuse_newer(self.name, self.version, "database")


class SqliteAsItIs(Sqlite):
    version = 0

    def _prepare(self, db: sqlite3.Connection) -> None:
        self.version = db.execute("PRAGMA user_version").fetchone()[0]
        _schema.refuse_newer(self.name, self.version, "CORELLIUM_STATE_DIR")

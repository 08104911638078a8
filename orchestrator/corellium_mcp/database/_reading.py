"""PostgreSQL for commands that only look. A migration would lock out the replicas of an older release."""

from corellium_mcp.database import _schema
from corellium_mcp.database._base import Connection
from corellium_mcp.database._postgres import Postgres


class PostgresAsItIs(Postgres):
    version = 0
    """Of its schema, once it has been read. 0 if it has none."""

    def _migrate(self, db: Connection) -> None:
        if db.execute("SELECT to_regclass('schema_version')").fetchone()[0]:
            self.version = db.execute("SELECT max(version) FROM schema_version").fetchone()[0]
        _schema.refuse_newer(self.name, self.version, "database")

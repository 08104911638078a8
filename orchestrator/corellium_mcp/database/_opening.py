"""From settings to the shared service's database."""

from corellium_mcp.database._base import Database
from corellium_mcp.database._sqlite import Sqlite
from corellium_mcp.settings.model import Settings


def open_database(settings: Settings) -> Database:
    """Connects to nothing yet. Raises DatabaseError for a URL that cannot be read."""
    if settings.team.database_url is None:
        return Sqlite(settings.state_dir / "runs")
    from corellium_mcp.database._postgres import Postgres

    return Postgres(settings.team.database_url)

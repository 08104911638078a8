"""The schema, as the steps in `migrations/`. A step that has been released never changes: add the next."""

from importlib.resources import files

from corellium_mcp.database._base import Connection, DatabaseError

_STEPS = sorted((files(__package__) / "migrations").iterdir(), key=lambda step: step.name)
VERSION = len(_STEPS)


def migrate(db: Connection, version: int, words: dict[str, str]) -> None:
    """From `version` to the latest, inside the caller's transaction. `words` has what the engines spell differently."""
    for step in _STEPS[version:]:
        for statement in filter(str.strip, step.read_text("utf-8").format_map(words).split(";\n")):
            db.execute(statement)


def refuse_newer(name: str, version: int, otherwise: str) -> None:
    if version > VERSION:
        raise DatabaseError(
            f"{name} has format version {version}, and this release reads up to {VERSION}. "
            f"Upgrade corellium-mcp, or give this server its own {otherwise}."
        )

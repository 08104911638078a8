"""CORELLIUM_ACCESS_FILE: which of the provider's groups may come in, and how far each may go."""

import tomllib
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from corellium_bridge.config import Ceiling, DestructiveMode
from corellium_mcp.accounts._person import Approvals, Group
from corellium_mcp.settings.paths import parse_path, read_token_file
from corellium_mcp.settings.text import TextError, read_settings_file
from corellium_mcp.settings.values import BadValue

_LOOSEST_FIRST: tuple[DestructiveMode, ...] = ("flag", "confirm", "ask", "never")
_Name = Annotated[str, Field(pattern=r"\S")]


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    name: _Name
    destructive: DestructiveMode = "ask"
    read_only: bool = False
    device_exec: bool = True
    projects: Annotated[list[_Name], Field(min_length=1)] | None = None
    token_file: _Name | None = None
    approvals: Approvals = "client"


def read_groups(path: Path, server: Ceiling) -> list[Group]:
    """In the file's order. Raises BadValue, whose message follows the file's name."""
    try:
        document = tomllib.loads(read_settings_file(path))
    except TextError as error:
        raise BadValue(str(error)) from None
    except tomllib.TOMLDecodeError as error:
        raise BadValue(f"is not TOML: {error}. Text goes between straight double quotes.") from None
    tables = document.pop("group", None)
    if document:
        raise BadValue(
            f"has the unknown key {next(iter(document))!r}. Every key goes under a [[group]] line."
        )
    if not isinstance(tables, list) or not tables:
        raise BadValue('lets nobody in. Add a line [[group]], with two brackets, and under it name = "…".')
    groups: dict[str, Group] = {}
    for number, table in enumerate(tables, 1):
        try:
            group = _group(_Entry.model_validate(table), path.parent, server)
        except ValidationError as error:
            raise BadValue(f"has a mistake in group {number}: {_explained(error)}") from None
        if groups.setdefault(group.name, group) is not group:
            raise BadValue(f"has the group {group.name!r} twice, and the second would never apply.")
    return list(groups.values())


def _group(entry: _Entry, folder: Path, server: Ceiling) -> Group:
    projects = None if entry.projects is None else frozenset(entry.projects)
    ceiling = Ceiling(
        destructive=max(entry.destructive, server.destructive, key=_LOOSEST_FIRST.index),
        read_only=entry.read_only or server.read_only,
        device_exec=entry.device_exec and server.device_exec,
        projects=projects or server.projects,
        within=server.projects if projects else None,
    )
    if entry.token_file is None:
        return Group(entry.name, ceiling, None, entry.approvals)
    try:
        read_token_file(entry.token_file, folder)
    except BadValue as error:
        cause = str(error).partition("; a token goes in")[0].rstrip(".")
        raise BadValue(f"gives the group {entry.name!r} a token_file that {cause}.") from None
    return Group(entry.name, ceiling, parse_path(entry.token_file, folder), entry.approvals)


def _explained(error: ValidationError) -> str:
    first = error.errors()[0]
    key = first["loc"][0] if first["loc"] else "it"
    if first["type"] == "extra_forbidden":
        return f"{key!r} is not a key. The keys are {', '.join(_Entry.model_fields)}."
    if first["type"] == "too_short":
        return "`projects` is empty. List some, or remove it to allow all."
    if first["type"] == "string_pattern_mismatch":
        return f"`{key}` is blank."
    return f"`{key}`: {first['msg']}."

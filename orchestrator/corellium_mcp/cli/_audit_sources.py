"""Where `audit` finds the records: in a file, or in the shared service's PostgreSQL."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import orjson

from corellium_bridge.audit._log import Verification, parse, read_records, verify, verify_rows
from corellium_mcp.cli.options import checked, current_settings
from corellium_mcp.cli.output import note
from corellium_mcp.database._base import DatabaseError

if TYPE_CHECKING:
    from corellium_mcp.storage._audit_rows import AuditRows

Record = dict[str, Any]
Wanted = Mapping[tuple[str, ...], str]
"""For each entry, one of these fields must have this value."""


class FileSource:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.name = str(path)

    def records(self, wanted: Wanted, last: int | None = None) -> Iterable[Record]:
        records = _matching(read_records(self._path) if self._path.exists() else (), wanted)
        return deque(records, maxlen=last) if last else records

    def verify(self) -> Verification:
        if not self._path.exists():
            raise click.ClickException(
                f"There is no audit log at {self._path}. Check CORELLIUM_AUDIT_LOG, or name a file."
            )
        return verify(self._path)


class DatabaseSource:
    def __init__(self, rows: "AuditRows") -> None:
        self._rows = rows
        self.name = rows.name.replace("The", "the", 1)

    def records(self, wanted: Wanted, last: int | None = None) -> Iterable[Record]:
        value = next(iter(wanted.values()), None)
        holding = b"" if value is None else orjson.dumps(value.encode("utf-8", "replace").decode())
        records = _matching(_parsed(self._rows.read(holding, newest_first=bool(last))), wanted)
        return reversed(list(itertools.islice(records, last))) if last else records

    def verify(self) -> Verification:
        return verify_rows(self._rows.read())


@contextmanager
def open_source(file: Path | None, *, demo: bool) -> Iterator[FileSource | DatabaseSource]:
    if file is not None:
        yield FileSource(file)
        return
    settings = checked(current_settings(demo=demo, need_tenant=False))
    log, url = settings.bridge.audit_log, settings.team.database_url
    if url is None:
        yield FileSource(log)
        return
    try:
        from corellium_mcp.storage._audit_rows import AuditRows
    except ModuleNotFoundError as error:
        raise click.ClickException(
            f"CORELLIUM_DATABASE_URL is set, and reading it needs {error.name}. Install corellium-mcp with its "
            "extra `service`, or name a file."
        ) from None
    if log.exists():
        note(f"This reads the database. {log} has records of its own: name that file to read them.")
    try:
        with closing(AuditRows(url)) as rows:
            yield DatabaseSource(rows)
    except DatabaseError as error:
        raise click.ClickException(str(error)) from None


def _parsed(rows: Iterable[tuple[int, bytes]]) -> Iterator[Record]:
    for number, line in rows:
        if (record := parse(line)) is None:
            note(f"Row {number} is not an audit record, and is left out. Run `corellium-mcp audit verify`.")
        else:
            yield record


def _matching(records: Iterable[Record], wanted: Wanted) -> Iterator[Record]:
    for record in records:
        if all(value in map(record.get, fields) for fields, value in wanted.items()):
            yield record

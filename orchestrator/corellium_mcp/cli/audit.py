"""`audit`: read and check the audit log."""

import json
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from corellium_mcp.cli.options import demo_state_option, env_file_option, json_option
from corellium_mcp.cli.output import count, inert, note, one_line, print_json

file_argument = click.argument(
    "file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)

# Every record may have these, and a line shows them elsewhere or not at all.
_COMMON = {
    "version",
    "time",
    "event",
    "previous",
    "hash",
    "run",
    "script_sha256",
    "person",
    "name",
    "client",
    "group",
}


@click.group("audit")
def command() -> None:
    """Read and check the audit log.

    It is in the database if CORELLIUM_DATABASE_URL is set.
    """


@command.command()
@file_argument
@click.option("--run", "run_id", metavar="ID", help="Only this run, with its script.")
@click.option("--person", metavar="WHO", help="Only this person's, by their subject or their name.")
@click.option("--last", type=click.IntRange(1, 10**9), metavar="N", help="Only the last N records.")
@json_option
@demo_state_option
@env_file_option
def show(
    file: Path | None,
    run_id: str | None,
    last: int | None,
    as_json: bool,
    demo: bool,
    person: str | None = None,
) -> None:
    """Print the log, or FILE, oldest first.

    This does not check the hash chain: `audit verify` does.
    """
    from corellium_mcp.cli._audit_sources import open_source

    filters: dict[tuple[str, ...], str | None] = {("run",): run_id, ("person", "name"): person}
    wanted = {fields: value for fields, value in filters.items() if value}
    with open_source(file, demo=demo) as source:
        records = source.records(wanted, last)
        shown = _print_array(records) if as_json else _print_lines(records, with_script=bool(run_id))
    if not shown and wanted:
        what = f"run {one_line(run_id)}" if run_id else "record"
        raise click.ClickException(
            f"There is no {what}{f' of {one_line(person)}' if person else ''} in {source.name}."
        )
    if not shown:
        note(f"No records in {source.name}." + ("" if demo or file else " The demo's are under --demo."))


@command.command()
@file_argument
@click.option(
    "--head", metavar="HASH", help="A head printed earlier. If it is gone, the log was cut or replaced."
)
@json_option
@demo_state_option
@env_file_option
def verify(file: Path | None, head: str | None, as_json: bool, demo: bool) -> None:
    """Check the hash chain of the log, or of FILE. Exits with 1 if it is broken.

    It finds a changed, removed or reordered record. Only --head finds an end that was cut off, or a chain
    that was written anew.
    """
    from corellium_bridge.audit import FIRST_PREVIOUS
    from corellium_mcp.cli._audit_sources import DatabaseSource, open_source

    if head is not None and not re.fullmatch("[0-9a-f]{64}", head := head.strip().lower()):
        raise click.UsageError("--head takes the 64 hex digits that an earlier `audit verify` printed.")
    with open_source(file, demo=demo) as source:
        outcome = source.verify()
        problem = outcome.problem
        known_head = head in (None, FIRST_PREVIOUS)
        if not problem and not known_head and not any(source.records({("hash",): str(head)})):
            problem = "No record has the hash given with --head: the log was cut short or replaced."
    if as_json:
        facts = {"records": outcome.records, "head": outcome.head, "torn_lines": outcome.torn_lines}
        print_json({"ok": not problem, "path": source.name, **facts, "problem": problem})
    elif problem:
        click.echo(f"BROKEN  {source.name}\n{inert(problem)}")
    else:
        click.echo(f"Intact: {count(outcome.records, 'record')} in {source.name}\nHead: {outcome.head}")
        for line in outcome.torn_lines:
            click.echo(f"Line {line} was left unfinished, as by a crash or a full disk.")
        if head is None and isinstance(source, DatabaseSource):
            note("This cannot show that the last records were removed. Keep the head elsewhere, for --head.")
    if problem:
        raise SystemExit(1)


def _print_array(records: Iterable[dict[str, Any]]) -> int:
    """One record a line, so that a large log is never held in memory."""
    shown = 0
    click.echo("[", nl=False)
    for shown, record in enumerate(records, 1):
        click.echo(("\n" if shown == 1 else ",\n") + json.dumps(record), nl=False)
    click.echo("\n]")
    return shown


def _print_lines(records: Iterable[dict[str, Any]], *, with_script: bool) -> int:
    shown = 0
    for record in records:
        shown += 1
        who = [f"{record.get('name')} ({record.get('client')})"] if "person" in record else []
        columns = map(one_line, (record.get("time"), record.get("run") or "-", *who))
        click.echo("  ".join((*columns, _describe(record))))
        if with_script and "script" in record:
            click.echo(textwrap.indent(inert(str(record["script"])).rstrip(), "    | ", lambda _: True))
    return shown


def _describe(record: dict[str, Any]) -> str:
    event = record.get("event")
    method, _, template = str(record.get("operation")).partition(" ")
    call = f"{method} {record.get('path') or template}"
    details: list[object]
    if event == "script":
        flags = [flag for flag in ("allow_destructive", "dry_run") if record.get(flag)]
        label, details = "script", [str(record.get("script_sha256"))[:12], *flags]
    elif event == "approval":
        label, details = "asked", [str(record.get("question")).partition("\n")[0], record.get("answer")]
    elif event == "intent":
        label, details = "sending", [call]
    elif event == "call":
        created = record.get("created") and f"created {record['created']}"
        label, details = (
            str(record.get("verdict")),
            [call, record.get("status"), created, record.get("reason")],
        )
    elif event == "answered":
        question = str(record.get("question")).partition("\n")[0]
        label, details = "answer", [question, record.get("answer"), f"via {record.get('via')}"]
    elif event == "token":
        label, details = "token", [record.get("action")]
    elif event == "lost":
        period = f"from {record.get('since')} to {record.get('until')}"
        label, details = "LOST", [f"{record.get('records')} records {period}: the backlog was full"]
    else:
        label, details = (
            str(event),
            [f"{name}={value}" for name, value in record.items() if name not in _COMMON],
        )
    return f"{one_line(label):<7}  {'  '.join(one_line(detail) for detail in details if detail)}".rstrip()

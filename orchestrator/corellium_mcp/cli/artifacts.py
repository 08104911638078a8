"""`artifacts`: the files that runs left."""

import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from corellium_mcp.cli.options import (
    Duration,
    checked,
    current_settings,
    demo_state_option,
    env_file_option,
    json_option,
)
from corellium_mcp.cli.output import count, note, one_line, print_json, print_table, size

if TYPE_CHECKING:
    from corellium_bridge.artifacts import ArtifactStore, StoredRun
    from corellium_mcp.cli._service_artifacts import ServiceRun
    from corellium_mcp.settings.model import Settings

_Run = TypeVar("_Run", "StoredRun", "ServiceRun")

_service_option = click.option(
    "--service", is_flag=True, help="Everybody's in the shared service, `serve --http`, and no others."
)


@click.group("artifacts")
def command() -> None:
    """List and prune the files that runs left."""


@command.command("list")
@click.argument("run_ids", metavar="[RUN]...", nargs=-1)
@_service_option
@json_option
@demo_state_option
@env_file_option
def list_artifacts(run_ids: tuple[str, ...], as_json: bool, demo: bool, service: bool = False) -> None:
    """List artifacts, newest run first."""
    if service:
        _list_service(_settings(demo), run_ids, as_json)
        return
    store = _open_store(demo)
    files = [
        (run, artifact) for run in _chosen(store.runs(), run_ids, store.root) for artifact in run.artifacts
    ]
    if as_json:
        print_json(
            [{"run_id": run.run_id, "time": _when(run), **artifact.to_json()} for run, artifact in files]
        )
    elif files:
        rows = [(_when(run), size(file.bytes), file.kind, file.path) for run, file in files]
        print_table(("TIME", "SIZE", "KIND", "PATH"), rows)
        note(f"{count(len(files), 'artifact')}, {size(sum(file.bytes for _, file in files))}")
    else:
        note(f"No artifacts in {store.root}." + ("" if demo else " The demo's are under --demo."))


@command.command()
@click.argument("run_ids", metavar="[RUN]...", nargs=-1)
@click.option(
    "--older-than",
    "age",
    metavar="AGE",
    type=Duration(needs_unit=True),
    help="Runs older than 30d, 12h, 2w...",
)
@click.option("--all", "everything", is_flag=True, help="Every run.")
@click.option("--yes", "-y", is_flag=True, help="Delete without asking.")
@click.option("--dry-run", is_flag=True, help="Only show what would be deleted.")
@_service_option
@json_option
@demo_state_option
@env_file_option
def prune(
    run_ids: tuple[str, ...],
    age: int | None,
    everything: bool,
    yes: bool,
    dry_run: bool,
    as_json: bool,
    demo: bool,
    service: bool = False,
) -> None:
    """Delete the folders of the chosen runs, after asking.

    A run's folder goes whole, with any file that you added to it. Nothing else ever deletes an artifact,
    but for its person on the shared service's pages.
    """
    if everything == bool(run_ids or age):
        raise click.UsageError("Choose runs by id or with --older-than, or else pass --all.")
    selection = (_select_in_service if service else _select_in_folder)(demo, run_ids, age)
    runs, sizes = selection.runs, selection.sizes
    total = f"{count(len(runs), 'run')}, {size(sum(sizes))}"
    if runs and not as_json:
        columns = {"TIME": list(map(_when, runs)), "SIZE": list(map(size, sizes)), **selection.columns}
        print_table(tuple(columns), list(zip(*columns.values(), strict=True)))
    if runs and not dry_run:
        if not yes:
            _ask(total)
        selection.remove()
    if as_json:
        print_json({"deleted": not dry_run, "runs": [run.run_id for run in runs], "bytes": sum(sizes)})
    else:
        click.echo(f"{'Would delete' if dry_run else 'Deleted'} {total}." if runs else "Nothing to delete.")


@dataclass(frozen=True)
class _Selection:
    runs: Sequence["StoredRun | ServiceRun"]
    sizes: list[int]
    columns: dict[str, list[str]]
    remove: Callable[[], object]


def _select_in_folder(demo: bool, run_ids: tuple[str, ...], age: int | None) -> _Selection:
    store = _open_store(demo)
    runs = _chosen(store.runs(), run_ids, store.root, age)
    sizes = [_folder_bytes(run.folder) for run in runs]
    columns = {"FOLDER": [str(run.folder) for run in runs]}
    return _Selection(runs, sizes, columns, lambda: list(map(store.remove, runs)))


def _select_in_service(demo: bool, run_ids: tuple[str, ...], age: int | None) -> _Selection:
    from corellium_mcp.cli._service_artifacts import remove_runs, service_runs

    settings = _settings(demo)
    runs = _chosen(service_runs(settings), run_ids, "The service", age)
    sizes = [sum(artifact.bytes for artifact in run.artifacts) for run in runs]
    columns = {"PERSON": [run.owner for run in runs], "RUN": [run.run_id for run in runs]}
    return _Selection(runs, sizes, columns, lambda: remove_runs(settings, runs))


def _list_service(settings: "Settings", run_ids: tuple[str, ...], as_json: bool) -> None:
    from corellium_mcp.cli._service_artifacts import service_runs

    runs = _chosen(service_runs(settings), run_ids, "The service")
    files = [(run, artifact) for run in runs for artifact in run.artifacts]
    if as_json:
        print_json(
            [
                {"run_id": run.run_id, "time": _when(run), "person": run.owner, **artifact.to_json()}
                for run, artifact in files
            ]
        )
        return
    if files:
        rows = [(_when(run), size(file.bytes), file.kind, run.owner, file.path) for run, file in files]
        print_table(("TIME", "SIZE", "KIND", "PERSON", "PATH"), rows)
    note(f"{count(len(files), 'artifact')}, {size(sum(file.bytes for _, file in files))}")


def _ask(total: str) -> None:
    if not sys.stdin.isatty():
        raise click.ClickException(f"Nothing was deleted. To delete {total}, pass --yes.")
    click.confirm(f"Delete {total}?", abort=True, err=True)


def _settings(demo: bool) -> "Settings":
    return checked(current_settings(demo=demo, need_tenant=False))


def _open_store(demo: bool) -> "ArtifactStore":
    from corellium_bridge.artifacts import ArtifactStore
    from corellium_mcp.storage._blobs import FOLDER_NAME

    settings = _settings(demo)
    folder = settings.bridge.artifacts_dir
    if settings.team.database_url or settings.team.artifacts_url or (folder / FOLDER_NAME).exists():
        note("The shared service's artifacts are left out. They are under --service.")
    return ArtifactStore(folder)


def _chosen(
    among: Iterable[_Run], run_ids: tuple[str, ...], place: object, age: int | None = None
) -> list[_Run]:
    runs = [run for run in among if not run_ids or run.run_id in run_ids]
    if unknown := sorted(set(run_ids) - {run.run_id for run in runs}):
        raise click.ClickException(f"{place} has no run {one_line(', '.join(unknown))}.")
    return [run for run in runs if age is None or run.modified < time.time() - age]


def _when(run: "StoredRun | ServiceRun") -> str:
    return datetime.fromtimestamp(run.modified, UTC).isoformat(timespec="seconds")


def _folder_bytes(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir())

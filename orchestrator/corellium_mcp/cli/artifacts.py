"""`artifacts`: the files that runs left."""

import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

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


@click.group("artifacts")
def command() -> None:
    """List and prune the files that runs left."""


@command.command("list")
@click.argument("run_ids", metavar="[RUN]...", nargs=-1)
@json_option
@demo_state_option
@env_file_option
def list_artifacts(run_ids: tuple[str, ...], as_json: bool, demo: bool) -> None:
    """List artifacts, newest run first."""
    store = _open_store(demo)
    files = [(run, artifact) for run in _runs(store, run_ids) for artifact in run.artifacts]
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
) -> None:
    """Delete the folders of the chosen runs, after asking.

    A run's folder goes whole, with any file that you added to it. Nothing else ever deletes an artifact.
    """
    if everything == bool(run_ids or age):
        raise click.UsageError("Choose runs by id or with --older-than, or else pass --all.")
    store = _open_store(demo)
    runs = [run for run in _runs(store, run_ids) if age is None or run.modified < time.time() - age]
    sizes = [_folder_bytes(run.folder) for run in runs]
    total = f"{count(len(runs), 'run')}, {size(sum(sizes))}"
    if runs and not as_json:
        rows = [(_when(run), size(used), run.folder) for run, used in zip(runs, sizes, strict=True)]
        print_table(("TIME", "SIZE", "FOLDER"), rows)
    if runs and not dry_run:
        if not yes:
            _ask(total)
        for run in runs:
            store.remove(run)
    if as_json:
        print_json({"deleted": not dry_run, "runs": [run.run_id for run in runs], "bytes": sum(sizes)})
    else:
        click.echo(f"{'Would delete' if dry_run else 'Deleted'} {total}." if runs else "Nothing to delete.")


def _ask(total: str) -> None:
    if not sys.stdin.isatty():
        raise click.ClickException(f"Nothing was deleted. To delete {total}, pass --yes.")
    click.confirm(f"Delete {total}?", abort=True, err=True)


def _open_store(demo: bool) -> "ArtifactStore":
    from corellium_bridge.artifacts import ArtifactStore

    return ArtifactStore(checked(current_settings(demo=demo, need_tenant=False)).bridge.artifacts_dir)


def _runs(store: "ArtifactStore", run_ids: tuple[str, ...]) -> list["StoredRun"]:
    runs = [run for run in store.runs() if not run_ids or run.run_id in run_ids]
    if unknown := sorted(set(run_ids) - {run.run_id for run in runs}):
        raise click.ClickException(f"{store.root} has no run {one_line(', '.join(unknown))}.")
    return runs


def _when(run: "StoredRun") -> str:
    return datetime.fromtimestamp(run.modified, UTC).isoformat(timespec="seconds")


def _folder_bytes(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir())

"""`artifacts --service`: the operator's view of everybody's artifacts in the shared service."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import click

from corellium_bridge._storing import Artifact
from corellium_mcp.cli.output import count, note
from corellium_mcp.database._base import DatabaseError
from corellium_mcp.database._opening import open_database
from corellium_mcp.settings.model import Settings
from corellium_mcp.storage._index import Row
from corellium_mcp.storage._shelf import Shelf

T = TypeVar("T")


@dataclass(frozen=True)
class ServiceRun:
    run_id: str
    owner: str
    modified: float
    rows: Sequence[Row]

    @property
    def artifacts(self) -> list[Artifact]:
        return [row.artifact for row in self.rows]


def service_runs(settings: Settings) -> list[ServiceRun]:
    """Newest first."""
    rows = sorted(_with_shelf(settings, lambda shelf: shelf.index.everyones()), key=lambda row: row.made)
    rows.sort(key=lambda row: row.run_id)
    groups = (list(group) for _, group in itertools.groupby(rows, lambda row: row.run_id))
    runs = [ServiceRun(group[-1].run_id, group[-1].owner, group[-1].made, group) for group in groups]
    return sorted(runs, key=lambda run: run.modified, reverse=True)


def remove_runs(settings: Settings, runs: Sequence[ServiceRun]) -> None:
    rows = [row for run in runs for row in run.rows]

    async def remove(shelf: Shelf) -> None:
        await shelf.index.remove([row.id for row in rows])
        elsewhere = 0
        for row in rows:
            # Under other settings than the service's, forgetting the row would strand its bytes for good.
            if await shelf.has_bytes(row):
                await shelf.purge(row.id, unfinished=False)
            else:
                elsewhere += 1
        if elsewhere:
            note(
                f"The bytes of {count(elsewhere, 'artifact')} were not in {shelf.blobs.name}. "
                "If the service keeps them elsewhere, it deletes them there."
            )

    _with_shelf(settings, remove)


def _with_shelf(settings: Settings, work: Callable[[Shelf], Awaitable[T]]) -> T:
    async def run() -> T:
        shelf = Shelf(settings, database := open_database(settings))
        try:
            return await work(shelf)
        except OSError as error:
            raise click.ClickException(shelf.problem(error)) from None
        finally:
            await shelf.aclose()
            await database.aclose()

    try:
        return asyncio.run(run())
    except DatabaseError as error:
        raise click.ClickException(str(error)) from None
    except ModuleNotFoundError as error:
        raise click.ClickException(f"{error.name} is missing. Install corellium-mcp[service].") from None

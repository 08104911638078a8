"""The shared service's artifacts: an index in the database, and bytes in a folder or a bucket."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import AsyncGenerator, AsyncIterable
from dataclasses import dataclass

from starlette.routing import Route

from corellium_bridge._storing import Artifact
from corellium_mcp.accounts._person import Person
from corellium_mcp.database._base import Database, DatabaseError
from corellium_mcp.settings.model import Settings
from corellium_mcp.storage._person_store import PersonStore
from corellium_mcp.storage._shelf import Shelf
from corellium_mcp.storage._uploads import Note, TokenOf, Uploads

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 30
PROOF_SECONDS = 30
PING_SECONDS = 5
_ALL = 2**62


class StorageError(Exception):
    """The folder or the bucket cannot be used. The message is for the operator."""


@dataclass(frozen=True)
class File:
    artifact: Artifact
    run_id: str
    """One that was uploaded on a page has an id of its own, which is no run's."""
    made: float
    in_reach: bool
    """If not, their group has lost a project since: it can be removed, and not read."""


@dataclass(frozen=True)
class Usage:
    bytes: int
    quota: int
    count: int


class Storage:
    """The calls that take a person raise CallError, in words for them. `_uploads.STATUS_BY_KIND` gives its status."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        note: Note | None = None,
        token_of: TokenOf | None = None,
    ) -> None:
        """Connects to nothing yet. With `token_of`, an upload that holds the person's token is sealed."""
        self._shelf = Shelf(settings, database)
        self._uploads = Uploads(self._shelf, settings.bridge.limits.stall_seconds, note, token_of)
        self._sweeping: asyncio.Task[None] | None = None
        self._is_proved = False

    def start(self) -> None:
        """From now on, clears away what failures and dead servers leave."""
        self._sweeping = self._sweeping or asyncio.create_task(self._keep_sweeping())

    async def check(self) -> None:
        """Raises StorageError. Until it has once succeeded, it tries every right that the service needs."""
        shelf = self._shelf
        probe, seconds = (shelf.blobs.ping, PING_SECONDS) if self._is_proved else (self._prove, PROOF_SECONDS)
        try:
            async with asyncio.timeout(seconds):
                await shelf.in_thread(probe)
        except OSError as error:
            silence = OSError(f"no answer in {seconds} s")
            raise StorageError(shelf.problem(error if error.args else silence)) from None
        self._is_proved = True

    async def aclose(self) -> None:
        """Before the database is closed."""
        if self._sweeping:
            self._sweeping.cancel()
            await asyncio.gather(self._sweeping, return_exceptions=True)
        await self._shelf.aclose()

    def routes(self) -> list[Route]:
        return [Route("/uploads/{secret}", self._uploads.put, methods=["PUT"])]

    def store_of(self, person: Person) -> PersonStore:
        return PersonStore(self._shelf, self._uploads, person)

    async def files(
        self, person: Person, *, run_id: str | None = None, start: int = 0, limit: int = _ALL
    ) -> list[File]:
        """Newest first, sealed ones too."""
        with self._shelf.explained("The artifacts cannot be listed"):
            rows = await self._shelf.index.newest(person.id, limit, min(start, _ALL), run_id)
        reaches = self.store_of(person).reaches
        return [File(row.artifact, row.run_id, row.made, reaches(row.reach)) for row in rows]

    async def usage(self, person: Person) -> Usage:
        with self._shelf.explained("The artifacts cannot be counted"):
            used, count = await self._shelf.index.usage(person.id)
        return Usage(used, self._shelf.quota, count)

    async def download(self, person: Person, path: str) -> tuple[Artifact, AsyncGenerator[bytes, None]]:
        """Sealed ones too, so never for a bearer token. If it is damaged, the chunks raise before the last."""
        row = await self.store_of(person).in_reach(path)
        failure = f"{path} cannot be read"
        with self._shelf.explained(failure):
            await self._shelf.read(row, 0, 1)  # So that most failures come before a reply has begun.

        async def chunks() -> AsyncGenerator[bytes, None]:
            with self._shelf.explained(failure):
                async with contextlib.aclosing(self._shelf.chunks(row)) as source:
                    async for chunk in source:
                        yield chunk

        return row.artifact, chunks()

    async def receive(
        self, person: Person, name: str, chunks: AsyncIterable[bytes], size: int | None = None
    ) -> Artifact:
        """An upload, audited. Whatever `chunks` raises passes through, and leaves nothing. `size` is exact."""
        return await self._uploads.receive(person, name, chunks, size)

    async def remove(self, person: Person, path: str) -> Artifact:
        row = await self.store_of(person).own(path)
        with self._shelf.explained(f"{path} may not be wholly removed yet"):
            await self._shelf.remove([row])
        return row.artifact

    async def remove_run(self, person: Person, run_id: str) -> list[Artifact]:
        """Those that there were."""
        with self._shelf.explained("The run's artifacts may not be wholly removed yet"):
            await self._shelf.remove(rows := await self._shelf.index.newest(person.id, _ALL, 0, run_id))
        return [row.artifact for row in rows]

    def _prove(self) -> None:
        blobs, id = self._shelf.blobs, f"check-{secrets.token_hex(8)}"
        blobs.ping()
        with contextlib.closing(blobs.create(id)) as blob:
            blob.write(b"check")
            blob.finish()
        try:
            blobs.read(id, 0, 1)
        finally:
            blobs.delete(id, unfinished=False)
        blobs.delete(id, unfinished=True)

    async def _keep_sweeping(self) -> None:
        while True:
            try:
                await self._shelf.sweep()
            except (OSError, DatabaseError) as error:
                logger.warning("Leftovers of artifacts are kept for now. %s", self._shelf.problem(error))
            await asyncio.sleep(SWEEP_SECONDS)

"""Keeps the index and the bytes in step, for everybody. It asks nobody's right to anything."""

import asyncio
import contextlib
import hashlib
import logging
import os
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO, TypeVar

from corellium_bridge.config import MIB
from corellium_bridge.errors import CallError
from corellium_mcp.database._base import Database, DatabaseError
from corellium_mcp.settings.model import Settings
from corellium_mcp.storage._blobs import FOLDER_NAME, Blobs, Folder
from corellium_mcp.storage._copies import Copies
from corellium_mcp.storage._index import Index, Row

T = TypeVar("T")

logger = logging.getLogger(__name__)

_THREADS = 16
_CLOSING_SECONDS = 10


class Shelf:
    """Its calls raise OSError and DatabaseError, which `explained` puts in words for people."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self.index = Index(database)
        self.blobs = _open_blobs(settings)
        self.quota = settings.bridge.limits.person_bytes
        self.team = settings.team
        self.busy: list[str] = []
        """The ids that this server is writing, once for each who holds one."""
        self._copies = Copies(settings.state_dir / ".artifact-copies")
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="artifacts")
        self._tidying: set[asyncio.Task[None]] = set()

    async def in_thread(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    async def read(self, row: Row, offset: int, length: int) -> bytes:
        if (length := min(length, row.artifact.bytes - offset)) <= 0:
            return b""
        data = await self.in_thread(self.blobs.read, row.id, offset, length)
        if len(data) != length:
            raise _damaged(row)
        return data

    async def open(self, row: Row) -> BinaryIO:
        if not self.blobs.is_local:
            return await self._copies.open(row.id, lambda: self.chunks(row))
        file = await self.in_thread(self.blobs.open, row.id)
        if os.fstat(file.fileno()).st_size != row.artifact.bytes:
            file.close()
            raise _damaged(row)
        return file

    async def chunks(self, row: Row) -> AsyncGenerator[bytes, None]:
        """The last comes only if the hash is right, so that a damaged file never passes for whole."""
        digest = hashlib.sha256()

        def more() -> bytes:
            digest.update(chunk := file.read(MIB))
            return chunk

        with await self.in_thread(self.blobs.open, row.id) as file:
            held = await self.in_thread(more)
            while chunk := await self.in_thread(more):
                yield held
                held = chunk
        if digest.hexdigest() != row.artifact.sha256:
            raise _damaged(row)
        yield held

    async def has_bytes(self, row: Row) -> bool:
        try:
            with await self.in_thread(self.blobs.open, row.id):
                return True
        except FileNotFoundError:
            return False

    async def remove(self, rows: Sequence[Row]) -> None:
        await self.index.remove([row.id for row in rows])
        for row in rows:
            await self.purge(row.id, unfinished=False)

    async def purge(self, id: str, *, unfinished: bool) -> None:
        """The bytes and then the row of one that is removed. If this fails, `sweep` tries again."""
        await self.in_thread(lambda: self.blobs.delete(id, unfinished=unfinished))
        await self.in_thread(self._copies.delete, id)
        await self.index.forget(id)

    async def sweep(self) -> None:
        """Clears away what a failure or a dead server left."""
        await self.in_thread(self._copies.sweep)
        for row in await self.index.abandoned(self.busy):
            await self.purge(row.id, unfinished=row.artifact.sha256 is None)

    def tidy(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """It goes on even if its caller is cancelled."""
        task = asyncio.create_task(work)
        self._tidying.add(task)
        task.add_done_callback(self._tidying.discard)
        return task

    async def aclose(self) -> None:
        if self._tidying:
            await asyncio.wait(self._tidying, timeout=_CLOSING_SECONDS)
        for task in self._tidying:
            task.cancel()
        await asyncio.to_thread(self._copies.sweep, leaving=True)
        self._threads.shutdown(wait=False, cancel_futures=True)
        self.blobs.close()

    def problem(self, error: OSError | DatabaseError) -> str:
        """For the operator."""
        if isinstance(error, DatabaseError):
            return str(error)
        cause = str(error.__cause__ or error).rstrip(".")
        return f"The artifacts in {self.blobs.name} cannot be used: {cause}. {self.blobs.advice}"

    @contextlib.contextmanager
    def explained(self, failure: str) -> Iterator[None]:
        """Raises CallError, which names no place on the server. The log does."""
        try:
            yield
        except (OSError, DatabaseError) as error:
            logger.error("%s", self.problem(error))
            if isinstance(error, FileNotFoundError):
                cause = "its bytes are not in the service's storage. Make it again, and tell the operator"
            else:
                why = error.strerror if isinstance(error, OSError) else "its database cannot be used"
                cause = f"the service's storage failed ({why}). Try again shortly. If this lasts, tell the operator"
            raise CallError(f"{failure}: {cause}.", kind="unreachable") from None


def _open_blobs(settings: Settings) -> Blobs:
    if settings.team.artifacts_url is None:
        return Folder(settings.bridge.artifacts_dir / FOLDER_NAME)
    from corellium_mcp.storage._bucket import Bucket

    return Bucket(settings.team.artifacts_url, _THREADS)


def _damaged(row: Row) -> CallError:
    logger.error("The bytes of the artifact %s are not those that were stored.", row.id)
    message = (
        f"{row.artifact.path} has been damaged since it was stored. Make it again, and tell the operator."
    )
    return CallError(message, kind="unreachable")

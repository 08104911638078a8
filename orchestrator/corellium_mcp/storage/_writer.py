"""Writes one artifact of the service, never a byte beyond what its person's quota has set aside for it."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import AsyncIterator, Callable, Iterator

from corellium_bridge._storing import Artifact, Describe
from corellium_bridge.errors import CallError, over_limit
from corellium_mcp.database._base import DatabaseError
from corellium_mcp.storage._blobs import NewBlob
from corellium_mcp.storage._index import Slot
from corellium_mcp.storage._shelf import Shelf

logger = logging.getLogger(__name__)

_FAILED = "The artifact was not stored"


class ShelfWriter:
    def __init__(self, shelf: Shelf, slot: Slot, *, has_row: bool = False) -> None:
        self._shelf = shelf
        self._slot = slot
        self._has_row = has_row
        self._size = 0
        self._allowed = 0
        self._blob: NewBlob | None = None
        # A thread goes on after its caller is cancelled, and must not store anything behind the clean-up.
        self._turn = threading.Lock()
        self._is_over = False
        self._discarding: asyncio.Task[None] | None = None
        shelf.busy.append(slot.id)

    async def expect(self, size: int) -> None:
        """Refuses at once what would pass the quota later."""
        async with self._or_nothing():
            await self._make_room(size)

    async def write(self, chunk: bytes) -> None:
        if chunk:
            async with self._or_nothing():
                self._size += len(chunk)
                await self._make_room(self._size)
                await self._with_blob(lambda blob: blob.write(chunk))

    async def finish(self, names: Iterator[str], describe: Describe) -> Artifact:
        async with self._or_nothing():
            await self._make_room(self._size)
            await self._with_blob(_finish)
            artifact = await self._shelf.index.keep(self._slot, names, describe)
            if artifact is None or self._is_over:
                raise _given_up()
        self._is_over = True
        self._shelf.busy.remove(self._slot.id)
        return artifact

    def close(self) -> None:
        if not self._is_over:
            self._is_over = True
            self._discarding = self._shelf.tidy(self._discard())

    async def aclose(self) -> None:
        """As `close`, and its room is free again when this returns."""
        self.close()
        if self._discarding:
            await asyncio.shield(self._discarding)

    @contextlib.asynccontextmanager
    async def _or_nothing(self) -> AsyncIterator[None]:
        try:
            with self._shelf.explained(_FAILED):
                yield
        except CallError:
            await self.aclose()
            raise

    async def _make_room(self, size: int) -> None:
        if self._has_row and size <= self._allowed:
            return
        shelf = self._shelf
        allowed = await shelf.index.set_aside(self._slot, size, shelf.quota, is_new=not self._has_row)
        if allowed is None:
            raise _given_up()
        if allowed < size:
            how = (
                f"The person can remove some at {shelf.team.public_url}/files."
                if shelf.team.has_pages
                else "The operator can remove some with `corellium-mcp artifacts prune --service`."
            )
            advice = f"{_FAILED}: it needs {size} bytes or more, and {max(allowed, 0)} are free. {how}"
            raise over_limit("The size of this person's artifacts", "person_bytes", shelf.quota, advice)
        self._has_row, self._allowed = True, allowed

    async def _with_blob(self, work: Callable[[NewBlob], None]) -> None:
        def alone() -> None:
            with self._turn:
                if self._is_over:
                    raise _given_up()
                self._blob = self._blob or self._shelf.blobs.create(self._slot.id)
                work(self._blob)

        await self._shelf.in_thread(alone)

    async def _discard(self) -> None:
        def close_blob() -> None:
            with self._turn:
                if self._blob:
                    self._blob.close()

        shelf, id = self._shelf, self._slot.id
        try:
            await shelf.in_thread(close_blob)
            if self._has_row:
                await shelf.index.remove([id])
                await shelf.purge(id, unfinished=True)
        except (OSError, DatabaseError) as error:
            logger.warning("An unfinished artifact is left for later. %s", shelf.problem(error))
        finally:
            shelf.busy.remove(id)


def _finish(blob: NewBlob) -> None:
    blob.finish()
    blob.close()


def _given_up() -> CallError:
    return CallError(f"{_FAILED}: the service lost track of it midway. Try again.", kind="unreachable")

"""Writes one run's artifacts: named by the host, hashed as they stream, and never visible until whole."""

import asyncio
import contextlib
import shlex
from collections.abc import AsyncIterable, Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

from corellium_bridge._offload import in_thread
from corellium_bridge._storing import Artifact, Store
from corellium_bridge.artifacts import _content
from corellium_bridge.artifacts._content import Content, Names
from corellium_bridge.artifacts._folder import FolderStore, FolderWriter
from corellium_bridge.artifacts._store import ArtifactStore
from corellium_bridge.config import MIB, Limits
from corellium_bridge.errors import over_limit
from corellium_bridge.masking import Masker, TokenScanner

# Large enough that handing it to a thread costs little beside writing it.
_BATCH_BYTES = 1 * MIB
MAX_SOURCE_CHARS = 4096
# Released under this module's name.
MAX_NAME_BYTES, UNSAFE_IN_NAME = _content.MAX_NAME_BYTES, _content.UNSAFE_IN_NAME
KIND_BY_MAGIC, KIND_BY_SUFFIX = _content.KIND_BY_MAGIC, _content.KIND_BY_SUFFIX


async def pour(chunks: AsyncIterable[bytes], write: Callable[[bytes], Awaitable[None]]) -> None:
    """One batch is written while the next arrives."""
    batch = bytearray()
    writing = asyncio.ensure_future(write(b""))
    try:
        async for chunk in chunks:
            batch += chunk
            if len(batch) >= _BATCH_BYTES:
                await writing
                writing = asyncio.ensure_future(write(bytes(batch)))
                batch.clear()
        await writing
    finally:
        await asyncio.gather(writing, return_exceptions=True)
    await write(bytes(batch))


class RunArtifacts:
    """Its calls raise CallError. Those that block (`find`, `save`, `append`, `finish`) need an `ArtifactStore`."""

    def __init__(self, store: ArtifactStore | Store, run_id: str, masker: Masker, limits: Limits) -> None:
        self.made: list[Artifact] = []
        self.kept: Store = FolderStore(store) if isinstance(store, ArtifactStore) else store
        """This run's and earlier ones'."""
        self._run_id = run_id
        self._masker = masker
        self._limits = limits
        self._by_path: dict[str, Artifact] = {}
        self._names = Names()
        self._bytes = 0

    async def locate(self, path: str) -> Artifact:
        """Of this run or an earlier one."""
        if path not in self._by_path:
            self._by_path[path] = await self.kept.find(path)
        return self._by_path[path]

    async def store(
        self, name: str, chunks: AsyncIterable[bytes], *, sealed: bool = False, source: str | None = None
    ) -> Artifact:
        with Draft(self, name, sealed=sealed, source=source) as draft:
            await pour(chunks, lambda batch: self.extend(draft, batch))
            return await self.complete(draft)

    async def keep(
        self, name: str, data: bytes, *, budgeted: bool = True, source: str | None = None
    ) -> Artifact:
        with Draft(self, name, source=source) as draft:
            await self.extend(draft, data, budgeted=budgeted)
            return await self.complete(draft)

    async def extend(self, draft: "Draft", chunk: bytes, *, budgeted: bool = True) -> None:
        self._spend(len(chunk) if budgeted else 0)
        await draft._writer.write(chunk)
        await in_thread(len(chunk), draft._content.feed, chunk)

    async def complete(self, draft: "Draft") -> Artifact:
        return self._add(await draft._writer.finish(self._names_like(draft.name), draft._content.describe))

    async def upload_url(self, name: str) -> dict[str, Any]:
        offer = await self.kept.upload_url(self._run_id, self._names_like(name))
        command = ["curl", "-T", name, "--globoff", "--fail-with-body", "-sS", offer["url"]]
        return {"curl": shlex.join(command), **offer}

    def scanner(self) -> TokenScanner:
        return TokenScanner(self._masker.needles)

    @property
    def folder(self) -> Path:
        return self._index.root / self._run_id

    def find(self, path: str) -> Artifact:
        return self._by_path.get(path) or self._index.find(path)

    def save(self, name: str, data: bytes, *, budgeted: bool = True) -> Artifact:
        with Draft(self, name) as draft:
            self._spend(len(data) if budgeted else 0)
            draft.write(data)
            return self.finish(draft)

    def append(self, draft: "Draft", chunk: bytes) -> None:
        self._spend(len(chunk))
        draft.write(chunk)

    def finish(self, draft: "Draft") -> Artifact:
        return self._add(draft._file.finish_at_once(self._names_like(draft.name), draft._content.describe))

    @property
    def _index(self) -> ArtifactStore:
        assert isinstance(self.kept, FolderStore)
        return self.kept.index

    def _add(self, artifact: Artifact) -> Artifact:
        self.made.append(artifact)
        self._by_path[artifact.path] = artifact
        return artifact

    def _names_like(self, wanted: str) -> Iterator[str]:
        return self._names.like(self._masker.text(wanted))

    def _spend(self, size: int) -> None:
        if self._bytes + size > self._limits.artifact_bytes:
            advice = "Fetch less, or the rest in another run."
            raise over_limit(
                "The size of this run's artifacts", "artifact_bytes", self._limits.artifact_bytes, advice
            )
        # Discarded drafts count too, which bounds what one run can make the disk do.
        self._bytes += size


class Draft(contextlib.AbstractContextManager["Draft"]):
    """A file being written. Unless it is finished, closing it removes it."""

    def __init__(
        self, owner: RunArtifacts, name: str, *, sealed: bool = False, source: str | None = None
    ) -> None:
        self.name = name
        source = source and owner._masker.text(source)[:MAX_SOURCE_CHARS]
        self._content = Content(owner.scanner(), sealed=sealed, source=source)
        self._writer = owner.kept.begin(owner._run_id)

    def write(self, chunk: bytes) -> None:
        self._file.write_at_once(chunk)
        self._content.feed(chunk)

    def move_to(self, path: Path) -> Artifact:
        self._file.move_to(path)
        return self._content.describe(path.name, str(path))

    def close(self) -> None:
        self._writer.close()

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _file(self) -> FolderWriter:
        assert isinstance(self._writer, FolderWriter)
        return self._writer

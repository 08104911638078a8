"""The folder of artifacts on the person's own machine, as a `Store`."""

import asyncio
import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from corellium_bridge._offload import in_thread
from corellium_bridge._storing import Artifact, Describe
from corellium_bridge.artifacts._store import DRAFT_PREFIX, ArtifactStore, open_artifact
from corellium_bridge.errors import CallError


class FolderStore:
    def __init__(self, index: ArtifactStore) -> None:
        self.index = index

    def begin(self, run_id: str) -> "FolderWriter":
        return FolderWriter(self.index, self.index.root / run_id)

    async def find(self, path: str) -> Artifact:
        return await asyncio.to_thread(self.index.find, path)

    async def newest(
        self, limit: int, *, start: int = 0, run_id: str | None = None, sealed: bool = True
    ) -> list[Artifact]:
        def listed() -> list[Artifact]:
            items = self.index.visible() if run_id is None else reversed(self.index.of_run(run_id))
            wanted = (item for item in items if sealed or not item.sealed)
            return list(itertools.islice(wanted, start, start + limit))

        return await asyncio.to_thread(listed)

    async def read(self, artifact: Artifact, offset: int, length: int) -> bytes:
        with open_artifact(artifact) as file:
            file.seek(min(offset, artifact.bytes))
            return await in_thread(min(length, artifact.bytes), file.read, length)

    async def open(self, artifact: Artifact) -> BinaryIO:
        return open_artifact(artifact)

    async def upload_url(self, run_id: str, names: Iterator[str]) -> dict[str, Any]:
        raise CallError(
            "This server runs on the user's machine, so nothing needs uploading. Pass the file's local path, as in "
            "agent.installApp(path) or artifacts.open(path)."
        )

    def uri(self, artifact: Artifact) -> str:
        return Path(artifact.path).as_uri()

    def place(self, artifact: Artifact) -> str:
        return artifact.path


class FolderWriter:
    def __init__(self, index: ArtifactStore, folder: Path) -> None:
        self._index = index
        self._folder = folder
        self._path = folder / f"{DRAFT_PREFIX}{os.urandom(6).hex()}"
        with self._disk_errors():
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            self._file = os.fdopen(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")

    async def write(self, chunk: bytes) -> None:
        await in_thread(len(chunk), self.write_at_once, chunk)

    async def finish(self, names: Iterator[str], describe: Describe) -> Artifact:
        return self.finish_at_once(names, describe)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._file.close()
        with contextlib.suppress(OSError):
            self._path.unlink()

    def write_at_once(self, chunk: bytes) -> None:
        with self._disk_errors():
            self._file.write(chunk)

    def finish_at_once(self, names: Iterator[str], describe: Describe) -> Artifact:
        with self._disk_errors():
            # The file system decides, since it may ignore letter case.
            path = next(path for name in names if not (path := self._folder / name).exists())
            self.move_to(path)
            try:
                self._index.record(artifact := describe(path.name, str(path)))
            except OSError:
                path.unlink()
                raise
        return artifact

    def move_to(self, path: Path) -> None:
        self._file.close()
        self._path.rename(path)

    @contextlib.contextmanager
    def _disk_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CallError(
                f"An artifact cannot be written in {self._folder.parent}: {error.strerror}. Free some space "
                "(corellium-mcp artifacts prune), or set CORELLIUM_ARTIFACTS_DIR to another folder.",
                kind="limit",
            ) from None

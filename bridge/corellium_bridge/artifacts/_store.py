"""Files that runs leave: `<artifacts>/<run id>/<name>`, and beside them an index that says who may read each."""

import contextlib
import functools
import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import orjson

from corellium_bridge._storing import Artifact
from corellium_bridge.config import BridgeSettings, Tenant
from corellium_bridge.errors import CallError

INDEX_NAME = ".index.jsonl"
INDEX_VERSION = 1
DRAFT_PREFIX = ".unfinished-artifact-"


@dataclass(frozen=True)
class StoredRun:
    run_id: str
    folder: Path
    modified: float
    artifacts: tuple[Artifact, ...]


class ArtifactStore:
    """The artifacts that one audience may see. With none, the person's view: all of them, to list and remove."""

    def __init__(self, root: Path, audience: str | None = None) -> None:
        self.root = root.absolute()
        self.audience = audience

    def runs(self) -> Iterator[StoredRun]:
        """Newest first. The person also sees runs with only the unfinished file that a killed server left."""
        drafted = set() if self.audience else {file.parent for file in self.root.glob(f"*/{DRAFT_PREFIX}*")}
        folders = []
        # Any other folder is not ours.
        for folder in drafted | {index.parent for index in self.root.glob(f"*/{INDEX_NAME}")}:
            with contextlib.suppress(OSError):
                index = folder / INDEX_NAME
                folders.append(((index if index.exists() else folder).stat().st_mtime, folder))
        for modified, folder in sorted(folders, reverse=True):
            artifacts = self.of_run(folder.name)
            if artifacts or folder in drafted:
                yield StoredRun(folder.name, folder, modified, artifacts)

    def of_run(self, run_id: str) -> tuple[Artifact, ...]:
        """Oldest first. None for a run that left none, or is not known."""
        if "/" in run_id or "\0" in run_id or run_id in ("", ".", ".."):
            return ()
        return tuple(
            item for item in _read_index(self.root / run_id, self.audience) if Path(item.path).is_file()
        )

    def visible(self) -> Iterator[Artifact]:
        for run in self.runs():
            yield from reversed(run.artifacts)

    def find(self, path: str) -> Artifact:
        """By its path, or by `<run id>/<name>`. Raises CallError."""
        wanted = self.root / path
        is_inside = "\0" not in path and wanted.parent.parent == self.root and wanted.parent.name != ".."
        if is_inside and (artifact := self._by_name(wanted.parent).get(wanted.name)):
            return artifact
        raise CallError(
            f"{path[:200]!r} is not an artifact of this tenant and these projects. See artifacts.list(), "
            "or bring in a local file with artifacts.open(path).",
            kind="refused",
        )

    def remove(self, run: StoredRun) -> None:
        shutil.rmtree(run.folder)

    def record(self, artifact: Artifact) -> None:
        """Add a finished file to its run's index. Raises OSError."""
        entry = {"version": INDEX_VERSION, "audience": self.audience, **artifact.to_json()}
        del entry["path"]
        with Path(artifact.path).with_name(INDEX_NAME).open("ab") as index:
            # The line break comes first, so that a line cut short by a full disk cannot spoil the next.
            index.write(b"\n" + orjson.dumps(entry))

    def _by_name(self, folder: Path) -> Mapping[str, Artifact]:
        try:
            index = (folder / INDEX_NAME).stat()
        except OSError:
            return {}
        return _remembered_index(folder, self.audience, (index.st_ino, index.st_size, index.st_mtime_ns))


@functools.lru_cache(maxsize=8)
def _remembered_index(folder: Path, audience: str | None, state: tuple[int, ...]) -> Mapping[str, Artifact]:
    """A script that reads one artifact of an earlier run tends to read many. `state` changes when the index does."""
    return {artifact.name: artifact for artifact in _read_index(folder, audience)}


def _read_index(folder: Path, audience: str | None) -> Iterator[Artifact]:
    try:
        lines = (folder / INDEX_NAME).read_bytes().split(b"\n")
    except OSError:
        return
    for line in filter(None, lines):
        with contextlib.suppress(ValueError, KeyError, TypeError):
            entry = orjson.loads(line)
            if entry["version"] == INDEX_VERSION and audience in (None, entry["audience"]):
                name = entry["name"]
                yield Artifact(
                    name,
                    f"{folder}/{name}",
                    entry["bytes"],
                    entry["sha256"],
                    entry["kind"],
                    entry.get("source"),
                )


def store_for(tenant: Tenant | None, settings: BridgeSettings) -> ArtifactStore:
    """Runs may read each other's artifacts if they share the tenant and the projects in reach."""
    projects = settings.ceiling.projects
    audience = [tenant and (tenant.identity or tenant.origin), None if projects is None else sorted(projects)]
    return ArtifactStore(settings.artifacts_dir, hashlib.sha256(orjson.dumps(audience)).hexdigest())


def open_artifact(artifact: Artifact) -> BinaryIO:
    """The only way to an artifact's content. Raises CallError."""
    if artifact.sealed:
        raise CallError(
            f"{artifact.name} is sealed: it holds a credential, so only the person may read it, at {artifact.path}.",
            kind="refused",
        )
    try:
        return os.fdopen(os.open(artifact.path, os.O_RDONLY | os.O_NOFOLLOW), "rb")
    except OSError as error:
        raise CallError(f"{artifact.path} cannot be read: {error.strerror}. Fetch it again.") from None

"""Where artifacts' bytes lie, under ids that mean nothing. Every call blocks, and raises OSError."""

import contextlib
import os
from pathlib import Path
from typing import BinaryIO, Protocol

# With a dot and without an index, so that a server on stdio neither lists it nor offers it as local files.
FOLDER_NAME = ".service"


class NewBlob(Protocol):
    def write(self, chunk: bytes) -> None: ...

    def finish(self) -> None:
        """Once this returns, the bytes outlast a power cut."""

    def close(self) -> None: ...


class Blobs(Protocol):
    """An OSError's `strerror` names no place, so that people may be shown it."""

    name: str
    """For the operator."""
    advice: str
    """What the operator should check."""
    is_local: bool
    """Whether `open` gives a real file."""

    def create(self, id: str) -> NewBlob: ...

    def open(self, id: str) -> BinaryIO: ...

    def read(self, id: str, offset: int, length: int) -> bytes: ...

    def delete(self, id: str, *, unfinished: bool) -> None:
        """It need not exist."""

    def ping(self) -> None: ...

    def close(self) -> None: ...


class Folder:
    advice = (
        "Check the disk and CORELLIUM_ARTIFACTS_DIR. Replicas need one folder, or CORELLIUM_ARTIFACTS_URL."
    )
    is_local = True

    def __init__(self, root: Path) -> None:
        self.name = str(root)
        self._root = root

    def create(self, id: str) -> NewBlob:
        self.ping()
        self._path(id).parent.mkdir(mode=0o700, exist_ok=True)
        return _NewFile(self._path(id))

    def open(self, id: str) -> BinaryIO:
        return self._path(id).open("rb")

    def read(self, id: str, offset: int, length: int) -> bytes:
        with self.open(id) as file:
            file.seek(offset)
            return file.read(length)

    def delete(self, id: str, *, unfinished: bool) -> None:
        self._path(id).unlink(missing_ok=True)

    def ping(self) -> None:
        self._root.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._root.mkdir(mode=0o700, exist_ok=True)

    def close(self) -> None:
        """Nothing is held."""

    def _path(self, id: str) -> Path:
        return self._root / id[:2] / id


class _NewFile:
    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        self._file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")

    def write(self, chunk: bytes) -> None:
        self._file.write(chunk)

    def finish(self) -> None:
        self._file.flush()
        os.fsync(self._file.fileno())
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._file.close()

"""The bytes of a file: in memory, on disk, or made up as they are read. Content never changes."""

import hashlib
import io
import os
import random
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

CHUNK_BYTES = 1 << 18
SPOOL_BYTES = 1 << 20


class Content(ABC):
    size: int

    @abstractmethod
    def chunks(self) -> Iterator[bytes]: ...

    def read(self) -> bytes:
        return b"".join(self.chunks())

    def open(self) -> BinaryIO:
        return io.BytesIO(self.read())

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.hexdigest()


class InMemory(Content):
    def __init__(self, data: bytes) -> None:
        self._data = data
        self.size = len(data)

    def chunks(self) -> Iterator[bytes]:
        for start in range(0, self.size, CHUNK_BYTES):
            yield self._data[start : start + CHUNK_BYTES]


class Synthetic(Content):
    """Any number of repeatable bytes in flat memory. Chunks are numbered, so a lost or swapped one shows."""

    def __init__(self, size: int, seed: int = 0) -> None:
        self.size = size
        self._seed = seed

    def chunks(self) -> Iterator[bytes]:
        filler = random.Random(self._seed).randbytes(CHUNK_BYTES - 8)
        for start in range(0, self.size, CHUNK_BYTES):
            yield (filler + start.to_bytes(8, "little"))[: self.size - start]


class OnDisk(Content):
    """A temporary file, removed when nothing refers to it any more."""

    def __init__(self) -> None:
        descriptor, name = tempfile.mkstemp(prefix="corellium-sim-upload-")
        os.close(descriptor)
        self._path = Path(name)
        self.size = 0
        weakref.finalize(self, self._path.unlink, missing_ok=True)

    def extend(self, data: bytes | bytearray) -> None:
        """For `Spool` only, before anybody else holds the content."""
        with self._path.open("ab") as file:
            self.size += file.write(data)

    def chunks(self) -> Iterator[bytes]:
        with self.open() as file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    def open(self) -> BinaryIO:
        return self._path.open("rb")


class Spool:
    """Collects an upload, on disk once it is large."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._overflow: OnDisk | None = None

    def write(self, chunk: bytes) -> None:
        self._buffer += chunk
        if len(self._buffer) > SPOOL_BYTES:
            self._overflow = self._overflow or OnDisk()
            self._overflow.extend(self._buffer)
            self._buffer.clear()

    def finish(self) -> Content:
        if self._overflow is None:
            return InMemory(bytes(self._buffer))
        self._overflow.extend(self._buffer)
        return self._overflow


def as_content(data: bytes | str | Content) -> Content:
    if isinstance(data, Content):
        return data
    return InMemory(data.encode() if isinstance(data, str) else data)

"""Local copies of a bucket's artifacts, since a parser needs a real file."""

import asyncio
import contextlib
import os
import tempfile
import time
from collections.abc import AsyncGenerator, Callable
from pathlib import Path
from typing import BinaryIO
from weakref import WeakValueDictionary

IDLE_SECONDS = 120


class Copies:
    """Any server may delete any copy at any time: who has it open reads on, and the next fetches it again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def open(self, id: str, fetch: Callable[[], AsyncGenerator[bytes, None]]) -> BinaryIO:
        """Raises OSError."""
        path = self._folder / id
        async with self._turns.setdefault(id, asyncio.Lock()):
            with contextlib.suppress(FileNotFoundError):
                os.utime(path)
                return path.open("rb")
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, name = tempfile.mkstemp(prefix=".", dir=self._folder)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    async with contextlib.aclosing(fetch()) as chunks:
                        async for chunk in chunks:
                            await asyncio.to_thread(file.write, chunk)
                copy = Path(name).open("rb")  # noqa: SIM115 (before it has a name that others may delete)
                with contextlib.suppress(OSError):
                    Path(name).rename(path)
                return copy
            finally:
                Path(name).unlink(missing_ok=True)

    def delete(self, id: str) -> None:
        (self._folder / id).unlink(missing_ok=True)

    def sweep(self, *, leaving: bool = False) -> None:
        """Deletes the idle ones, and when `leaving` all that are whole."""
        for path in self._folder.glob("*"):
            with contextlib.suppress(OSError):
                is_whole = not path.name.startswith(".")
                if (leaving and is_whole) or path.stat().st_mtime < time.time() - IDLE_SECONDS:
                    path.unlink()

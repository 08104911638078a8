"""What SQLite and PostgreSQL have in common. Queries are written once, with `?` for each value."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class DatabaseError(Exception):
    """It cannot be read or written. The message names the cause and the way forward, and holds no password."""


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...

    def fetchone(self) -> Any: ...

    def fetchall(self) -> list[Any]: ...

    def __iter__(self) -> Iterator[Any]: ...


class Connection(Protocol):
    def execute(self, query: str, values: Sequence[Any] = (), /) -> Cursor: ...


Work = Callable[[Connection], T]
"""One transaction. It runs in a thread, and may be run again if it was rolled back."""


class Database(ABC):
    """Connects on first use, and again after any failure. Its calls raise DatabaseError.

    A write that raises may yet have been committed, if it was the answer that got lost.
    """

    def __init__(self, name: str, threads: int) -> None:
        self.name = name
        """For messages."""
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="database")

    async def read(self, work: Work[T]) -> T:
        """All of its queries see one state."""
        return await self._transact(work, write=False, sync=False)

    async def write(self, work: Work[T], *, sync: bool = True) -> T:
        """All or nothing. Without `sync`, a crash may undo it until a later write has `sync`."""
        return await self._transact(work, write=True, sync=sync)

    async def aclose(self) -> None:
        with contextlib.suppress(DatabaseError):
            await self._close()
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _in_thread(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    @abstractmethod
    def announce(self, db: Connection) -> str:
        """This server's name, under which the others can tell that it is alive. Call it inside a write."""

    @abstractmethod
    def is_alive(self, db: Connection, server: str) -> bool: ...

    @abstractmethod
    def was_heard(self, db: Connection, server: str, seconds: float) -> bool:
        """Whether it has shown itself alive within so many seconds. `is_alive` may go on trust for a while."""

    @abstractmethod
    def forget_dead(self, db: Connection) -> None: ...

    @abstractmethod
    def take_turn(self, db: Connection, subject: str) -> None:
        """Inside a write: wait until no other write is busy with this subject, and keep it to the end."""

    @abstractmethod
    async def _transact(self, work: Work[T], *, write: bool, sync: bool) -> T: ...

    @abstractmethod
    async def _close(self) -> None: ...

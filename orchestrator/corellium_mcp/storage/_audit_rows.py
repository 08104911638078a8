"""Reads the audit chain from PostgreSQL, a page at a time. A role that may only SELECT is enough."""

import asyncio
from collections.abc import Iterator
from functools import partial

from corellium_mcp.database._base import Connection, DatabaseError
from corellium_mcp.database._reading import PostgresAsItIs

PAGE_ROWS = 1000
_BEYOND_ALL = 2**63 - 1


class AuditRows:
    """Its calls block, and raise DatabaseError."""

    def __init__(self, url: str) -> None:
        self._database = PostgresAsItIs(url)
        self._runner = asyncio.Runner()
        self.name = self._database.name

    def read(self, holding: bytes = b"", *, newest_first: bool = False) -> Iterator[tuple[int, bytes]]:
        """Each record that has these bytes in it, with its number.

        The record itself is searched, since a column beside it could be changed without breaking the chain.
        """
        query = (
            "SELECT number, CASE WHEN position(? IN record) > 0 THEN record END FROM audit WHERE "
            + ("number < ? ORDER BY number DESC" if newest_first else "number > ? ORDER BY number")
            + f" LIMIT {PAGE_ROWS}"
        )
        last = _BEYOND_ALL if newest_first else -_BEYOND_ALL
        while page := self._runner.run(self._database.read(partial(self._page, query, holding, last))):
            yield from ((number, record) for number, record in page if record is not None)
            last = page[-1][0]

    def close(self) -> None:
        with self._runner:
            self._runner.run(self._database.aclose())

    def _page(self, query: str, holding: bytes, last: int, db: Connection) -> list[tuple[int, bytes | None]]:
        if not self._database.version:
            raise DatabaseError(
                f"{self.name} has no audit chain: no service has used it. Check CORELLIUM_DATABASE_URL, "
                "or name a file."
            )
        return db.execute(query, (holding, last)).fetchall()

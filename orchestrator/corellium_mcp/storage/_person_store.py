"""One person's artifacts, as their scripts and their MCP client may have them."""

from collections.abc import Iterator
from typing import Any, BinaryIO
from urllib.parse import quote

from corellium_bridge._storing import HOW_TO_UPLOAD, Artifact
from corellium_bridge.errors import CallError
from corellium_mcp.accounts._person import Person
from corellium_mcp.storage._index import Row, Slot
from corellium_mcp.storage._reach import covers, reach_of
from corellium_mcp.storage._shelf import Shelf
from corellium_mcp.storage._uploads import SOURCE, Uploads
from corellium_mcp.storage._writer import ShelfWriter


class PersonStore:
    def __init__(self, shelf: Shelf, uploads: Uploads, person: Person) -> None:
        self._shelf = shelf
        self._uploads = uploads
        self._person = person

    def begin(self, run_id: str) -> ShelfWriter:
        return ShelfWriter(self._shelf, Slot.new(self._person, run_id, reach_of(self._person.group.ceiling)))

    async def find(self, path: str) -> Artifact:
        return (await self.in_reach(path)).artifact

    async def newest(
        self, limit: int, *, start: int = 0, run_id: str | None = None, sealed: bool = True
    ) -> list[Artifact]:
        with self._shelf.explained("The artifacts cannot be listed"):
            rows = await self._shelf.index.newest(
                self._person.id, limit, start, run_id, sealed=sealed, reaches=self.reaches
            )
        return [row.artifact for row in rows]

    async def read(self, artifact: Artifact, offset: int, length: int) -> bytes:
        with self._shelf.explained(f"{artifact.path} cannot be read"):
            return await self._shelf.read(await self._unsealed(artifact), offset, length)

    async def open(self, artifact: Artifact) -> BinaryIO:
        with self._shelf.explained(f"{artifact.path} cannot be read"):
            return await self._shelf.open(await self._unsealed(artifact))

    async def upload_url(self, run_id: str, names: Iterator[str]) -> dict[str, Any]:
        return await self._uploads.offer(self._person, run_id, names)

    def uri(self, artifact: Artifact) -> str:
        return f"artifact:{quote(artifact.path)}"

    def place(self, artifact: Artifact) -> str:
        team = self._shelf.team
        if not team.has_pages:
            return "the service's pages, once the operator has set them up (CORELLIUM_OIDC_CLIENT_ID)"
        # What was uploaded on a page belongs to no run.
        page = "files" if artifact.source == SOURCE else f"runs/{artifact.path.partition('/')[0]}"
        return f"{team.public_url}/{page}"

    def reaches(self, reach: str) -> bool:
        return covers(self._person.group.ceiling, reach)

    async def own(self, path: str) -> Row:
        """The only way from a path to a row, and it asks for this person's alone."""
        run_id, _, name = path.partition("/")
        with self._shelf.explained(f"{path[:200]!r} cannot be looked up"):
            row = await self._shelf.index.named(self._person.id, run_id, name)
        if row is None:
            message = f"{path[:200]!r} is not one of your artifacts. See artifacts.list(). {HOW_TO_UPLOAD}"
            raise CallError(message, kind="refused")
        if row.state != "kept":
            how_far = "has not begun: run its `curl` line" if row.state == "awaited" else "has not ended yet"
            raise CallError(f"The upload of {path} {how_far}.", kind="refused")
        return row

    async def in_reach(self, path: str) -> Row:
        if not self.reaches((row := await self.own(path)).reach):
            raise CallError(
                f"{path} was made when your group had projects that it no longer has, so it is closed. "
                "Make it again, or ask the operator.",
                kind="refused",
            )
        return row

    async def _unsealed(self, artifact: Artifact) -> Row:
        if (row := await self.in_reach(artifact.path)).artifact.sealed:
            raise CallError(
                f"{artifact.name} is sealed: it holds a credential, so only the person may read it, "
                f"at {self.place(artifact)}.",
                kind="refused",
            )
        return row

"""What the bridge needs of a place that keeps artifacts: a folder on stdio, a person's share in the service."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, Protocol

SEALED = "sealed"
HOW_TO_UPLOAD = (
    "To bring a file in, return await artifacts.uploadUrl(name), run its `curl` line in a shell, and pass its `path` "
    "in the next run. Without a shell, the person uploads the file at its `page`."
)


@dataclass(frozen=True)
class Artifact:
    name: str
    path: str
    bytes: int
    sha256: str
    kind: str
    """`image`, `pcap`, `json`, `text`, `binary`, or `sealed` for a file that only the person may read."""
    source: str | None = None
    """Where it came from: its path on the device, in an archive or on this machine, or its URL without the query."""

    @property
    def sealed(self) -> bool:
        return self.kind == SEALED

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


Describe = Callable[[str, str], Artifact]
"""What was written, given its name and its path."""


class Writer(Protocol):
    """One file, which nobody sees until it is finished. One call at a time. Each raises CallError."""

    async def write(self, chunk: bytes) -> None: ...

    async def finish(self, names: Iterator[str], describe: Describe) -> Artifact:
        """Under the first of the names that is free in its run."""

    def close(self) -> None:
        """Unless it was finished, nothing of it stays."""


class Store(Protocol):
    """The artifacts that one caller may see. Nothing here gives a sealed one's content. Each call raises CallError."""

    def begin(self, run_id: str) -> Writer: ...

    async def find(self, path: str) -> Artifact: ...

    async def newest(
        self, limit: int, *, start: int = 0, run_id: str | None = None, sealed: bool = True
    ) -> list[Artifact]:
        """Without `sealed`, such ones are left out before the counting."""

    async def read(self, artifact: Artifact, offset: int, length: int) -> bytes: ...

    async def open(self, artifact: Artifact) -> BinaryIO:
        """With a descriptor of its own, which a parser can be given."""

    async def upload_url(self, run_id: str, names: Iterator[str]) -> dict[str, Any]:
        """Keeps the first free name for a file that comes from outside, and says how to send it."""

    def uri(self, artifact: Artifact) -> str:
        """As an MCP resource. The URI's path is one that `find` takes."""

    def place(self, artifact: Artifact) -> str:
        """Where the person can get it."""

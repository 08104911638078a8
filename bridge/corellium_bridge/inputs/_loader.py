"""Turns what a script names as data (bytes, an artifact, a local file, a URL) into a file to send."""

import io
from pathlib import PurePosixPath
from typing import BinaryIO

from corellium_bridge.artifacts import Artifact
from corellium_bridge.artifacts._writing import RunArtifacts
from corellium_bridge.calls._messages import Source
from corellium_bridge.config import BridgeSettings
from corellium_bridge.errors import CallError
from corellium_bridge.inputs._local import open_local
from corellium_bridge.upstream import file_chunks
from corellium_bridge.upstream._downloads import Downloader


class InputLoader:
    def __init__(self, artifacts: RunArtifacts, downloader: Downloader, settings: BridgeSettings) -> None:
        self._artifacts = artifacts
        self._downloader = downloader
        self._settings = settings

    async def check(self, content: bytes | Source) -> None:
        """Refuse what `open` would, without downloading."""
        if isinstance(content, Source) and content.url is not None:
            await self._downloader.vet(content.url)
        elif isinstance(content, Source) and content.artifact is not None and content.local is None:
            await self._artifacts.kept.read(await self.bring_in(content), 0, 0)
        else:
            (await self.open(content)).close()

    async def open(self, content: bytes | Source) -> BinaryIO:
        if isinstance(content, bytes):
            return io.BytesIO(content)
        if content.local is None:
            return await self._artifacts.kept.open(await self.bring_in(content))
        file = open_local(content.local, self._settings)
        try:
            # On a device the token would be one shell command away from the script.
            scanner = self._artifacts.scanner()
            async for chunk in file_chunks(file):
                scanner.feed(chunk)
            if scanner.found:
                raise CallError(
                    f"{content.local} holds the API token, so it cannot be uploaded.", kind="refused"
                )
        except BaseException:
            file.close()
            raise
        return file

    async def bring_in(self, source: Source, name: str | None = None) -> Artifact:
        if source.artifact is not None:
            return await self._artifacts.locate(source.artifact)
        if source.local is not None:
            with open_local(source.local, self._settings) as file:
                return await self._artifacts.store(
                    name or source.local, file_chunks(file), source=source.local
                )
        if source.url is not None:
            url = self._downloader.check(source.url)
            # A query may hold a signature.
            name, origin = PurePosixPath(url.path).name, f"{url.scheme}://{url.host}{url.path}"
            return await self._downloader.fetch(
                source.url, lambda reply: self._artifacts.store(name, reply.chunks, source=origin)
            )
        raise CallError("A source is an artifact, a local file or a URL.")


Sources = InputLoader  # its released name

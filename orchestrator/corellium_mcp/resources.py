"""Unsealed artifacts as MCP resources."""

import base64
import contextlib
import itertools
import mimetypes
from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

import mcp_types as types
from mcp.shared.exceptions import MCPError

from corellium_bridge._offload import in_thread
from corellium_bridge._storing import Store
from corellium_bridge.artifacts import Artifact, ArtifactStore, open_artifact
from corellium_bridge.artifacts._folder import FolderStore
from corellium_bridge.config import MIB
from corellium_bridge.errors import CallError

PAGE_SIZE = 200
MAX_RESOURCE_BYTES = 16 * MIB


async def _list(store: Store, cursor: str | None) -> types.ListResourcesResult:
    start = _start(cursor)
    try:
        return _page(store, start, await store.newest(PAGE_SIZE + 1, start=start, sealed=False))
    except CallError as error:
        raise MCPError(types.INTERNAL_ERROR, str(error)) from None


async def _read(store: Store, uri: str) -> types.ReadResourceResult:
    with _refusals():
        artifact = await store.find(unquote(urlsplit(uri).path))
        _require_small(store, artifact)
        data = await store.read(artifact, 0, MAX_RESOURCE_BYTES)
    return await in_thread(len(data), _contents, uri, artifact, data)


def list_resources(store: ArtifactStore, cursor: str | None) -> types.ListResourcesResult:
    start = _start(cursor)
    unsealed = (artifact for artifact in store.visible() if not artifact.sealed)
    return _page(FolderStore(store), start, list(itertools.islice(unsealed, start, start + PAGE_SIZE + 1)))


def read_resource(store: ArtifactStore, uri: str) -> types.ReadResourceResult:
    with _refusals():
        artifact = store.find(unquote(urlsplit(uri).path))
        with open_artifact(artifact) as file:
            _require_small(FolderStore(store), artifact)
            return _contents(uri, artifact, file.read(MAX_RESOURCE_BYTES))


def _start(cursor: str | None) -> int:
    if cursor is not None and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 10):
        raise MCPError(types.INVALID_PARAMS, "Unknown cursor. List again from the start.")
    return int(cursor or 0)


def _page(store: Store, start: int, items: list[Artifact]) -> types.ListResourcesResult:
    resources = [
        types.Resource(uri=store.uri(item), name=item.name, mime_type=_media_type(item), size=item.bytes)
        for item in items[:PAGE_SIZE]
    ]
    more = len(items) > PAGE_SIZE
    return types.ListResourcesResult(
        resources=resources, next_cursor=str(start + PAGE_SIZE) if more else None
    )


@contextlib.contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (CallError, ValueError) as error:
        is_outage = isinstance(error, CallError) and error.kind == "unreachable"
        raise MCPError(types.INTERNAL_ERROR if is_outage else types.INVALID_PARAMS, str(error)) from None


def _require_small(store: Store, artifact: Artifact) -> None:
    if artifact.bytes > MAX_RESOURCE_BYTES and not artifact.sealed:
        raise CallError(f"{artifact.name} is too large for one message. Open it at {store.place(artifact)}.")


def _contents(uri: str, artifact: Artifact, data: bytes) -> types.ReadResourceResult:
    media_type = _media_type(artifact)
    if artifact.kind in ("text", "json"):
        with contextlib.suppress(UnicodeDecodeError):
            text = types.TextResourceContents(uri=uri, mime_type=media_type, text=data.decode())
            return types.ReadResourceResult(contents=[text])
    blob = types.BlobResourceContents(uri=uri, mime_type=media_type, blob=base64.b64encode(data).decode())
    return types.ReadResourceResult(contents=[blob])


def _media_type(artifact: Artifact) -> str:
    return mimetypes.guess_type(artifact.name)[0] or "application/octet-stream"

"""Unsealed artifacts as MCP resources."""

import base64
import contextlib
import itertools
import mimetypes
from pathlib import Path
from urllib.parse import unquote, urlsplit

import mcp_types as types
from mcp.shared.exceptions import MCPError

from corellium_bridge.artifacts import Artifact, ArtifactStore, open_artifact
from corellium_bridge.config import MIB
from corellium_bridge.errors import CallError

PAGE_SIZE = 200
MAX_RESOURCE_BYTES = 16 * MIB


def list_resources(store: ArtifactStore, cursor: str | None) -> types.ListResourcesResult:
    if cursor is not None and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 10):
        raise MCPError(types.INVALID_PARAMS, "Unknown cursor. List again from the start.")
    start = int(cursor or 0)
    unsealed = (artifact for artifact in store.visible() if not artifact.sealed)
    page = list(itertools.islice(unsealed, start, start + PAGE_SIZE + 1))
    resources = [
        types.Resource(
            uri=Path(item.path).as_uri(), name=item.name, mime_type=_media_type(item), size=item.bytes
        )
        for item in page[:PAGE_SIZE]
    ]
    more = len(page) > PAGE_SIZE
    return types.ListResourcesResult(
        resources=resources, next_cursor=str(start + PAGE_SIZE) if more else None
    )


def read_resource(store: ArtifactStore, uri: str) -> types.ReadResourceResult:
    try:
        artifact = store.find(unquote(urlsplit(uri).path))
        with open_artifact(artifact) as file:
            if artifact.bytes > MAX_RESOURCE_BYTES:
                raise CallError(f"{artifact.name} is too large for one message. Open it at {artifact.path}.")
            data = file.read(MAX_RESOURCE_BYTES)
    except (CallError, ValueError) as error:
        raise MCPError(types.INVALID_PARAMS, str(error)) from None
    media_type = _media_type(artifact)
    if artifact.kind in ("text", "json"):
        with contextlib.suppress(UnicodeDecodeError):
            text = types.TextResourceContents(uri=uri, mime_type=media_type, text=data.decode())
            return types.ReadResourceResult(contents=[text])
    blob = types.BlobResourceContents(uri=uri, mime_type=media_type, blob=base64.b64encode(data).decode())
    return types.ReadResourceResult(contents=[blob])


def _media_type(artifact: Artifact) -> str:
    return mimetypes.guess_type(artifact.name)[0] or "application/octet-stream"

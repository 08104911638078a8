"""A reply's body: read in chunks, unpacked, and never taken for whole when it is not."""

import zlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import cast

import httpx

from corellium_bridge.config import MIB

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


@dataclass(frozen=True)
class Incoming:
    status: int
    media_type: str
    chunks: AsyncIterator[bytes]


def incoming_from(response: httpx.Response) -> Incoming:
    chunks = aiter(cast(httpx.AsyncByteStream, response.stream))
    for coding in response.headers.get_list("content-encoding", split_commas=True):
        # Some servers put a character set here. Like httpx, take an unknown word for no coding at all.
        if coding.lower() in ("gzip", "x-gzip", "deflate", "br", "zstd", "compress"):
            chunks = _unpacked(chunks, coding)
    return Incoming(response.status_code, media_type(response), chunks)


def media_type(response: httpx.Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


async def read_up_to(chunks: AsyncIterator[bytes], limit: int) -> tuple[bytes, bool]:
    """What has come, and whether that is all. If not, `chunks` goes on where this stopped."""
    parts, size = [], 0
    async for chunk in chunks:
        parts.append(chunk)
        if (size := size + len(chunk)) > limit:
            return b"".join(parts), False
    return b"".join(parts), True


async def _unpacked(chunks: AsyncIterator[bytes], coding: str) -> AsyncIterator[bytes]:
    """httpx's own decoder takes a stream that ends early for whole, and drops all after a first gzip member."""
    member = None
    async for packed in chunks:
        while packed:
            if member is None or member.eof:
                member = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                unpacked = member.decompress(packed, MIB)
            except zlib.error:
                raise httpx.DecodingError(f"its {coding} data cannot be unpacked") from None
            packed = member.unused_data if member.eof else member.unconsumed_tail
            yield unpacked
    if member is not None:
        yield member.flush()
        if not member.eof:
            raise httpx.DecodingError(f"its {coding} data ends early")

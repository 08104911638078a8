"""The message format on the sandbox's socket: a length, a JSON header, then raw bytes."""

from typing import Any

import orjson

from corellium_bridge import jsonio

LENGTH_BYTES = 4


class ProtocolError(Exception):
    """The sandbox sent something that no runner would."""


def encode(header: dict[str, Any], payload: bytes = b"") -> bytes:
    head = orjson.dumps(header)
    return b"".join((len(head).to_bytes(LENGTH_BYTES, "big"), head, payload))


def decode(frame: bytes) -> tuple[dict[str, Any], bytes]:
    end = LENGTH_BYTES + int.from_bytes(frame[:LENGTH_BYTES], "big")
    if end > len(frame):
        raise ProtocolError("a frame is shorter than its header")
    try:
        header = jsonio.loads(bytes(frame[LENGTH_BYTES:end]))
    except ValueError as error:
        raise ProtocolError(f"a header is not JSON: {error}") from None
    if not isinstance(header, dict):
        raise ProtocolError("a header is not an object")
    return header, bytes(frame[end:])

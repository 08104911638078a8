"""The recording of one attempt, and the keys by which a replay finds its calls."""

import hashlib
import json
import re
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, urlencode

from pydantic import Field

from corellium_eval.backends.base import Frame, Request
from corellium_eval.storage import Strict
from corellium_eval.transcript import State

AGENT_SOCKETS = "/api/v1/agent/"
_ID_BYTES = 4
_HEADER_BYTES = 8


class Payload(Strict):
    """Text stays text, so that a person can search a recording before sharing it."""

    text: str | None = None
    data: bytes | None = None

    @classmethod
    def of_body(cls, body: bytes) -> Self:
        try:
            return cls(text=body.decode())
        except UnicodeDecodeError:
            return cls(data=body)

    @classmethod
    def of_frame(cls, frame: Frame) -> Self:
        return cls(text=frame) if isinstance(frame, str) else cls(data=frame)

    @property
    def body(self) -> bytes:
        return self.text.encode() if self.text is not None else self.data or b""

    @property
    def frame(self) -> Frame:
        return self.text if self.text is not None else self.data or b""


class Exchange(Strict):
    key: str
    """`METHOD target`, then the digest of any body. A request's body is never kept: it may hold a password."""
    status: int
    headers: dict[str, str] = Field(default_factory=dict)
    payload: Payload = Payload()
    began: float
    ended: float


class Reply(Strict):
    delay: float
    payload: Payload | None
    """None: the tenant closed the socket."""


class Message(Strict):
    """The opening of a socket, or a frame sent on it, with the frames that followed from it."""

    key: str
    refused: int | None = None
    """The status of a handshake that failed."""
    replies: list[Reply] = Field(default_factory=list)


class Recording(Strict):
    format: int = 1
    task: str
    task_version: int
    exchanges: list[Exchange] = Field(default_factory=list)
    messages: list[Message] = Field(default_factory=list)
    state: State = State()


def recording_path(folder: Path, attempt_name: str) -> Path:
    return folder / f"{attempt_name}.json.gz"


def request_key(request: Request) -> str:
    """The same for two requests that differ only in key order, or in their multipart boundary."""
    path, _, query = request.target.partition("?")
    pairs = sorted(parse_qsl(query, keep_blank_values=True), key=lambda pair: pair[0])
    key = f"{request.method} {path}" + (f"?{urlencode(pairs)}" if pairs else "")
    body, content_type = request.body, request.headers.get("content-type", "")
    if boundary := re.search(r'boundary="?([^";]+)', content_type):
        body = body.replace(boundary[1].encode(), b"")
    elif "json" in content_type and (value := _json(body)) is not None:
        body = json.dumps(value, sort_keys=True).encode()
    return f"{key} {_digest(body)}" if body else key


def open_key(target: str) -> str:
    return f"WS {target} open"


def frame_key(target: str, frame: Frame) -> str:
    """Leaves out the request id of the agent's protocol, which depends on the order of calls."""
    if isinstance(frame, bytes):
        return f"WS {target} data {_digest(frame[_HEADER_BYTES:] if _has_header(target, frame) else frame)}"
    value = _json(frame)
    if not isinstance(value, dict):
        return f"WS {target} text {_digest(frame.encode())}"
    rest = json.dumps({name: item for name, item in value.items() if name != "id"}, sort_keys=True)
    return f"WS {target} {value.get('type')}/{value.get('op')} {_digest(rest.encode())}"


def frame_id(target: str, frame: Frame) -> int | None:
    if isinstance(frame, bytes):
        return int.from_bytes(frame[:_ID_BYTES], "little") if _has_header(target, frame) else None
    value = _json(frame)
    return value["id"] if isinstance(value, dict) and isinstance(value.get("id"), int) else None


def with_id(target: str, frame: Frame, id: int | None) -> Frame:
    if id is None or frame_id(target, frame) is None:
        return frame
    if isinstance(frame, bytes):
        return id.to_bytes(_ID_BYTES, "little") + frame[_ID_BYTES:]
    return json.dumps({**json.loads(frame), "id": id})


def _has_header(target: str, frame: bytes) -> bool:
    return target.startswith(AGENT_SOCKETS) and len(frame) >= _HEADER_BYTES


def _json(text: Frame) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return None


def _digest(data: bytes) -> str:
    return "#" + hashlib.sha256(data).hexdigest()[:16]

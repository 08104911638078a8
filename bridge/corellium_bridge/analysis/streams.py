"""Finds HTTP/1 messages, TLS ClientHellos and DNS messages in one direction of a TCP connection."""

import io
import re
import struct
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import dpkt

from corellium_bridge.analysis._traffic import MAX_BODY_BYTES, Request, Traffic
from corellium_bridge.analysis.tcp import Endpoint

MAX_HEAD_BYTES = 64 * 1024
MAX_PIPELINED = 64

_WORDS = b"GET POST PUT DELETE HEAD OPTIONS PATCH CONNECT TRACE PROPFIND PROPPATCH MKCOL COPY MOVE REPORT"
_STARTS = (b"HTTP/1.", *(word + b" " for word in _WORDS.split()))
_PARTIAL_STARTS = frozenset(start[:end] for start in _STARTS for end in range(1, len(start)))
_REQUEST_LINE = re.compile(r"([A-Z]+) (\S+) HTTP/1\.[01]")
_STATUS_LINE = re.compile(r"HTTP/1\.[01] ([0-9]{3})")
_CHUNK_LINE = re.compile(rb"(?:\r\n)?([0-9a-fA-F]{1,12})[^\r]*\r\n")
_HEAD_END = re.compile(rb"\r?\n\r?\n")
_TLS_HANDSHAKE = b"\x16\x03"
_CLIENT_HELLO = 1
_SERVER_NAME_EXTENSION = 0


@dataclass
class Conversation:
    """What both directions share: requests that await their responses."""

    findings: Traffic
    unanswered: deque[Request] = field(default_factory=lambda: deque(maxlen=MAX_PIPELINED))


class MessageReader:
    """Drops what it does not recognise, and tries again at the next segment."""

    def __init__(self, conversation: Conversation, target: Endpoint) -> None:
        self._traffic, self._unanswered = conversation.findings, conversation.unanswered
        self._target = target
        self._buffer = b""
        self._body_left = 0
        self._chunked = False
        self._request: Request | None = None

    def feed(self, data: bytes) -> None:
        self._buffer += data
        while self._buffer and self._step():
            pass
        if len(self._buffer) > MAX_HEAD_BYTES:
            self._reset()

    def lose(self, count: int) -> None:
        self._request = None
        if count <= self._body_left:
            self._body_left -= count
            return
        if self._buffer.startswith(_STARTS):
            # The request line and the first headers are worth having.
            self._read_head(self._buffer[: self._buffer.rfind(b"\n") + 1])
        self._reset()

    def _reset(self) -> None:
        self._buffer, self._body_left, self._chunked = b"", 0, False

    def _take(self, count: int) -> bytes:
        taken, self._buffer = self._buffer[:count], self._buffer[count:]
        return taken

    def _step(self) -> bool:
        """Consume one piece. False if more bytes are needed."""
        if self._body_left:
            return self._step_body()
        if self._chunked:
            return self._step_chunk()
        self._buffer = self._buffer.lstrip(b"\r\n")
        if self._buffer.startswith(_STARTS):
            end = _HEAD_END.search(self._buffer)
            if end:
                self._read_head(self._take(end.end()))
            return bool(end)
        if _TLS_HANDSHAKE.startswith(self._buffer[:2]):
            self._step_tls()
        elif len(self._buffer) > 10 or self._buffer not in _PARTIAL_STARTS:
            self._reset()
        return False

    def _step_body(self) -> bool:
        part = self._take(self._body_left)
        self._body_left -= len(part)
        if self._request and self._request.body is not None:
            self._request.body += part[: MAX_BODY_BYTES - len(self._request.body)]
        return True

    def _step_chunk(self) -> bool:
        line = _CHUNK_LINE.match(self._buffer)
        if line:
            self._take(line.end())
            self._body_left = int(line[1], 16)
            self._chunked = self._body_left > 0
        elif b"\n" in self._buffer[2:]:
            self._reset()
        return bool(line)

    def _read_head(self, head: bytes) -> None:
        first, _, rest = head.partition(b"\n")
        line, headers = first.decode(errors="replace"), _headers(rest)
        self._request = None
        if request := _REQUEST_LINE.match(line):
            self._request = self._traffic.add_request(self._target, request[1], request[2], headers)
            self._unanswered.append(self._request)
        elif not (response := _STATUS_LINE.match(line)) or not self._answer(int(response[1])):
            return
        length = headers.get("content-length", "")
        self._chunked = "chunked" in headers.get("transfer-encoding", "").lower()
        self._body_left = int(length) if re.fullmatch("[0-9]{1,15}", length) and not self._chunked else 0

    def _answer(self, status: int) -> bool:
        """Pair a response with its request. Whether a body may follow."""
        if status < 200 and status != 101:
            return False
        method = None
        if self._unanswered:
            request = self._unanswered.popleft()
            request.status, method = status, request.method
        return method != "HEAD" and status not in (101, 204, 304)

    def _step_tls(self) -> None:
        try:
            records, _ = dpkt.ssl.tls_multi_factory(self._buffer)
            # A handshake message may span records as well as segments.
            message = b"".join(record.data for record in records if record.type == _TLS_HANDSHAKE[0])
            if message[:1] in (b"", bytes([_CLIENT_HELLO])):
                end = 4 + int.from_bytes(message[1:4])
                if len(message) < end:
                    return
                self._traffic.add_hello(self._target, _server_name(message[4:end]))
        except (dpkt.Error, dpkt.ssl.SSL3Exception, struct.error, IndexError):
            pass  # ciphertext that happened to start like a handshake
        self._reset()


class DnsReader:
    """DNS over TCP: each message follows its length."""

    def __init__(self, add_message: Callable[[bytes], None]) -> None:
        self._add_message = add_message
        self._buffer = b""

    def feed(self, data: bytes) -> None:
        self._buffer += data
        while len(self._buffer) >= (end := 2 + int.from_bytes(self._buffer[:2])):
            self._add_message(self._buffer[2:end])
            self._buffer = self._buffer[end:]

    def lose(self, count: int) -> None:
        self._buffer = b""


def _headers(lines: bytes) -> dict[str, str]:
    # dpkt gives up on a whole head for one odd line, so it is given the ordinary ones.
    ordinary = b"".join(line for line in lines.splitlines(True) if re.match(rb"[!-9;-~]+:", line))
    parsed: dict[str, Any] = dpkt.http.parse_headers(io.BytesIO(ordinary))
    return {name: value if isinstance(value, str) else ", ".join(value) for name, value in parsed.items()}


def _server_name(hello: bytes) -> str | None:
    extensions = dict(getattr(dpkt.ssl.TLSClientHello(hello), "extensions", ()))
    names = extensions.get(_SERVER_NAME_EXTENSION, b"")
    return names[5 : 5 + int.from_bytes(names[3:5])].decode(errors="replace") or None

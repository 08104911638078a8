"""A capture's summary, made in one pass."""

import math
import time
from collections import Counter
from datetime import UTC, datetime
from typing import IO, Any

from corellium_bridge.analysis._traffic import MAX_ROWS, Traffic
from corellium_bridge.analysis.filters import MAX_LIMIT, Filters, read_filters
from corellium_bridge.analysis.frames import Frame, read_frames
from corellium_bridge.analysis.packets import LINK_TYPES, Packet, decode
from corellium_bridge.analysis.problems import Damaged
from corellium_bridge.analysis.streams import Conversation, DnsReader, MessageReader
from corellium_bridge.analysis.tcp import Connections, Endpoint, Reader

_QUIC_PORT = 443
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n"
_LAST_DATE = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_BLIND_SPOTS = {
    "link": "Packets of a link type that is not supported were only counted: {}.",
    "malformed": "Malformed packets were only counted: {}.",
    "snapped": "Packets were stored without their ends, so names and requests may be missing: {}.",
    "quic": "QUIC packets count under `hosts`, but their server names are not read: {}.",
    "http2": "Cleartext HTTP/2 connections count under `hosts`, but their requests are not read: {}.",
}


def summarise_capture(file: IO[bytes], options: Any, cpu_seconds: float = math.inf) -> dict[str, Any]:
    survey = _Survey(read_filters(options))
    format, frames = read_frames(file)
    damage = None
    try:
        for frame in frames:
            survey.add(frame)
            if survey.read % 1024 == 0 and time.process_time() > cpu_seconds:
                raise Damaged("is too long for the parser's CPU limit")
    except Damaged as problem:
        damage = f"The capture {problem}. The summary covers its first {survey.read} packets."
    return {"format": format, **survey.finish(damage)}


class _Survey:
    def __init__(self, filters: Filters) -> None:
        self._filters = filters
        self._traffic = Traffic(filters)
        self._connections = Connections(self._open_readers)
        self._blind_spots: Counter[str] = Counter()
        self._packets = self._bytes = self.read = 0
        self._start, self._end = math.inf, -math.inf

    def add(self, frame: Frame) -> None:
        self.read += 1
        packet = self._decode(frame)
        kept = self._filters.keeps_packet(packet) if packet else not self._filters.selects_packets
        if packet and packet.protocol == "udp" and self._is_dns(packet.source_port, packet.target_port):
            self._traffic.add_dns(packet.payload, listed=kept)
        if not kept:
            return
        self._packets += 1
        self._bytes += frame.wire_bytes
        if frame.time is not None:
            self._start, self._end = min(self._start, frame.time), max(self._end, frame.time)
        if packet:
            self._traffic.add_packet(packet, frame.wire_bytes)
            self._note_blind_spots(packet)
            if packet.protocol == "tcp":
                self._connections.add(packet)

    def finish(self, damage: str | None) -> dict[str, Any]:
        self._connections.flush()
        tables = self._traffic.tables()
        warnings = [damage] if damage else []
        warnings += [_BLIND_SPOTS[kind].format(count) for kind, count in self._blind_spots.items()]
        warnings += [
            f"`{name}` shows {len(tables[name])} of {total}. Filter, or raise `limit` (to {MAX_LIMIT})."
            for name, total in tables["totals"].items()
            if total > len(tables[name])
        ]
        if self._traffic.overflowed:
            warnings.append(
                f"A table stopped growing at {MAX_ROWS} rows, so `totals` is too low. Add a filter."
            )
        span = {"start": _date(self._start), "end": _date(self._end)}
        ending = {"complete": damage is None, "warnings": warnings}
        return {"packets": self._packets, "bytes": self._bytes, **span, **tables, **ending}

    def _decode(self, frame: Frame) -> Packet | None:
        if frame.link_type not in LINK_TYPES:
            self._blind_spots["link"] += 1
            return None
        try:
            return decode(frame)
        except Exception:  # dpkt raises many kinds on malformed packets
            self._blind_spots["malformed"] += 1
            return None

    def _note_blind_spots(self, packet: Packet) -> None:
        if packet.missing:
            self._blind_spots["snapped"] += 1
        if packet.protocol == "udp" and _QUIC_PORT in (packet.source_port, packet.target_port):
            self._blind_spots["quic"] += 1
        elif packet.payload.startswith(_HTTP2_PREFACE):
            self._blind_spots["http2"] += 1

    def _is_dns(self, *ports: int) -> bool:
        return not self._filters.dns_ports.isdisjoint(ports)

    def _open_readers(self, one: Endpoint, other: Endpoint) -> tuple[Reader, Reader]:
        if self._is_dns(one[1], other[1]):
            return DnsReader(self._traffic.add_dns), DnsReader(self._traffic.add_dns)
        conversation = Conversation(self._traffic)
        return MessageReader(conversation, other), MessageReader(conversation, one)


def _date(seconds: float) -> str | None:
    if not 0 <= seconds < _LAST_DATE:
        return None
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

"""Puts TCP segments back in order, in bounded memory."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Protocol

import dpkt

from corellium_bridge.analysis.packets import Packet

MAX_CONNECTIONS = 8192
MAX_EARLY_SEGMENTS = 32
MAX_EARLY_BYTES = 64 * 1024

Endpoint = tuple[bytes, int]


class Reader(Protocol):
    def feed(self, data: bytes) -> None: ...

    def lose(self, count: int) -> None:
        """The next `count` bytes are not in the capture."""


class _Direction:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.opening: int | None = None
        self._next: int | None = None
        self._early: list[Packet] = []

    def add(self, packet: Packet) -> None:
        if packet.flags & dpkt.tcp.TH_SYN:
            self.opening = packet.sequence
            packet = packet._replace(sequence=packet.sequence + 1)
        elif not (packet.payload or packet.missing):
            return
        if self._next is None:
            self._next = packet.sequence
        self._early.append(packet)
        self._drain(give_up=False)

    def flush(self) -> None:
        self._drain(give_up=True)

    def _ahead(self, packet: Packet) -> int:
        """How far past the next expected byte a segment starts. Sequence numbers wrap."""
        return (packet.sequence - (self._next or 0) + 2**31) % 2**32 - 2**31

    def _crowded(self) -> bool:
        early = self._early
        return len(early) > MAX_EARLY_SEGMENTS or sum(len(p.payload) for p in early) > MAX_EARLY_BYTES

    def _drain(self, give_up: bool) -> None:
        self._early.sort(key=self._ahead)
        while self._early and (self._ahead(self._early[0]) <= 0 or give_up or self._crowded()):
            self._deliver(self._early.pop(0))

    def _deliver(self, packet: Packet) -> None:
        ahead, size = self._ahead(packet), len(packet.payload) + packet.missing
        if ahead + size <= 0:
            return  # a retransmission
        if ahead > 0:
            self.reader.lose(ahead)
        self.reader.feed(packet.payload[max(0, -ahead) :])
        if packet.missing:
            self.reader.lose(packet.missing)
        self._next = packet.sequence + size


class Connections:
    """Feeds each direction of each connection to a reader. The longest silent is forgotten first."""

    def __init__(self, open_readers: Callable[[Endpoint, Endpoint], tuple[Reader, Reader]]) -> None:
        self._open_readers = open_readers
        self._open: OrderedDict[tuple[Endpoint, Endpoint], tuple[_Direction, _Direction]] = OrderedDict()

    def add(self, packet: Packet) -> None:
        source, target = (packet.source, packet.source_port), (packet.target, packet.target_port)
        side = int(source > target)
        key = (target, source) if side else (source, target)
        if key in self._open and _reopens(packet, self._open[key][side]):
            _flush(self._open.pop(key))
        if key not in self._open:
            forward, backward = self._open_readers(*key)
            self._open[key] = _Direction(forward), _Direction(backward)
            if len(self._open) > MAX_CONNECTIONS:
                _flush(self._open.popitem(last=False)[1])
        self._open.move_to_end(key)
        self._open[key][side].add(packet)

    def flush(self) -> None:
        while self._open:
            _flush(self._open.popitem(last=False)[1])


def opens_connection(packet: Packet) -> bool:
    return bool(packet.flags & (dpkt.tcp.TH_SYN | dpkt.tcp.TH_ACK) == dpkt.tcp.TH_SYN)


def _reopens(packet: Packet, direction: _Direction) -> bool:
    """Whether the same ports now carry a new connection."""
    return opens_connection(packet) and packet.sequence != direction.opening


def _flush(directions: tuple[_Direction, _Direction]) -> None:
    for direction in directions:
        direction.flush()

"""What a capture shows, in tables that stop growing."""

import ipaddress
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, TypeVar

import dpkt

from corellium_bridge.analysis.filters import Filters
from corellium_bridge.analysis.packets import Packet
from corellium_bridge.analysis.tcp import Endpoint, opens_connection

MAX_ROWS = 20_000
MAX_CELL_ITEMS = 16
MAX_NAME_CHARS = 255
MAX_TEXT_CHARS = 2048
MAX_HEADERS = 64
MAX_BODY_BYTES = 2048
MAX_DNS_RECORDS = 64

_DNS_TYPES = {1: "A", 2: "NS", 5: "CNAME", 6: "SOA", 12: "PTR", 15: "MX", 16: "TXT", 28: "AAAA", 33: "SRV"}
_DNS_TYPES |= {64: "SVCB", 65: "HTTPS", 255: "ANY"}

_Item = TypeVar("_Item")


@dataclass(slots=True)
class Host:
    packets: int = 0
    bytes: int = 0
    names: set[str] = field(default_factory=set)
    ports: set[int] = field(default_factory=set)


@dataclass(slots=True)
class Lookup:
    queries: int = 0
    types: set[str] = field(default_factory=set)
    addresses: set[str] = field(default_factory=set)


@dataclass(slots=True)
class Request:
    method: str
    row: dict[str, Any] = field(default_factory=dict)
    status: int | None = None
    body: bytes | None = None
    """The start of the body, if the options ask for it."""

    def to_json(self) -> dict[str, Any]:
        body = {"body": self.body.decode(errors="replace")} if self.body else {}
        return {"method": self.method, **self.row, "status": self.status, **body}


class Traffic:
    def __init__(self, filters: Filters) -> None:
        self._filters = filters
        self._hosts: dict[bytes, Host] = {}
        self._lookups: dict[str, Lookup] = {}
        self._hellos: Counter[tuple[str | None, Endpoint]] = Counter()
        self._requests: list[Request] = []
        self._request_count = 0
        self._names: dict[str, None] = {}
        self.overflowed = False

    def add_packet(self, packet: Packet, wire_bytes: int) -> None:
        for address in {packet.source, packet.target}:
            host = self._host(address)
            host.packets += 1
            host.bytes += wire_bytes
        if opens_connection(packet) or (
            packet.protocol == "udp" and packet.target_port <= packet.source_port
        ):
            _add(self._host(packet.target).ports, packet.target_port)

    def add_dns(self, data: bytes, listed: bool = True) -> None:
        """An answer that is not `listed` still names the hosts that the filters keep."""
        try:
            message = dpkt.dns.DNS(data)
        except Exception:  # dpkt raises many kinds on bytes that are not DNS
            return
        answers = [a.rdata for a in message.an[:MAX_DNS_RECORDS] if _is_address(a)]
        for question in message.qd[:MAX_DNS_RECORDS]:
            name = _tidy(question.name)
            if not self._filters.keeps_name(name):
                continue
            for address in answers:
                _add(self._host(address).names, name)
            if listed and self._has_room(self._lookups, name):
                self._note_name(name)
                lookup = self._lookups.setdefault(name, Lookup())
                lookup.queries += not message.qr
                _add(lookup.types, _DNS_TYPES.get(question.type, str(question.type)))
                for address in answers:
                    _add(lookup.addresses, _text(address))

    def add_hello(self, server: Endpoint, name: str | None) -> None:
        name = _tidy(name) if name else None
        if self._filters.keeps_name(name) and self._has_room(self._hellos, (name, server)):
            self._hellos[name, server] += 1
            self._note_server(server, name)

    def add_request(self, server: Endpoint, method: str, path: str, headers: dict[str, str]) -> Request:
        request = Request(method)
        host = _tidy(re.sub(r":[0-9]*$", "", headers.get("host", "")).strip("[]")) or None
        if not self._filters.keeps_name(host):
            return request
        self._note_server(server, host)
        if self._filters.contains not in f"{method} {host or ''}{path} {headers}".lower():
            return request
        self._request_count += 1
        if len(self._requests) < self._filters.limit:
            self._requests.append(request)
            request.row = {"host": host, "path": path[:MAX_TEXT_CHARS], **_place(server)}
            if self._filters.headers:
                kept = list(headers.items())[:MAX_HEADERS]
                request.row["headers"] = {k[:MAX_NAME_CHARS]: v[:MAX_TEXT_CHARS] for k, v in kept}
                request.body = b""
        return request

    def tables(self) -> dict[str, Any]:
        """Each table cut to the limit, then `totals` with their whole lengths."""
        tables: dict[str, list[Any]] = {
            "names": list(self._names),
            "hosts": self._host_rows(),
            "dns": [
                {"name": n, "queries": x.queries, "types": sorted(x.types), "addresses": sorted(x.addresses)}
                for n, x in self._lookups.items()
            ],
            "tls": [
                {"serverName": name, **_place(server), "handshakes": count}
                for (name, server), count in self._hellos.most_common()
            ],
            "http": [request.to_json() for request in self._requests],
        }
        totals = {name: len(rows) for name, rows in tables.items()} | {"http": self._request_count}
        return {name: rows[: self._filters.limit] for name, rows in tables.items()} | {"totals": totals}

    def _host_rows(self) -> list[dict[str, Any]]:
        return [
            {
                "address": _text(address),
                "names": sorted(host.names),
                "ports": sorted(host.ports),
                "packets": host.packets,
                "bytes": host.bytes,
            }
            for address, host in sorted(self._hosts.items(), key=lambda item: -item[1].bytes)
            if host.packets and (host.names or not self._filters.domain)
        ]

    def _has_room(self, table: dict[Any, Any], key: object) -> bool:
        room = key in table or len(table) < MAX_ROWS
        self.overflowed |= not room
        return room

    def _host(self, address: bytes) -> Host:
        host = self._hosts.get(address)
        if host is None:
            host = Host()
            if self._has_room(self._hosts, address):
                self._hosts[address] = host
        return host

    def _note_server(self, server: Endpoint, name: str | None) -> None:
        host = self._host(server[0])
        _add(host.ports, server[1])
        if name:
            _add(host.names, name)
            self._note_name(name)

    def _note_name(self, name: str) -> None:
        if name and self._has_room(self._names, name):
            self._names[name] = None


def _add(cell: set[_Item], item: _Item) -> None:
    if len(cell) < MAX_CELL_ITEMS:
        cell.add(item)


def _is_address(record: Any) -> bool:
    return (record.type, len(record.rdata)) in ((dpkt.dns.DNS_A, 4), (dpkt.dns.DNS_AAAA, 16))


def _tidy(name: str) -> str:
    return name.lower().rstrip(".")[:MAX_NAME_CHARS]


def _text(address: bytes) -> str:
    return str(ipaddress.ip_address(address))


def _place(server: Endpoint) -> dict[str, Any]:
    return {"address": _text(server[0]), "port": server[1]}


Findings = Traffic  # its released name

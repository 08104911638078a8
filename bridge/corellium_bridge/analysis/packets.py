"""From a frame of any supported link type to its addresses, ports and payload."""

from typing import Any, NamedTuple

import dpkt

from corellium_bridge.analysis.frames import Frame

_ETHERNET = 1
_BARE_IP = {0: 4, 108: 4, 12: 0, 14: 0, 101: 0, 228: 0, 229: 0}
"""BSD loopback and raw IP, by where the IP header starts."""
_LABELLED = {_ETHERNET: (12, 14), 113: (14, 16), 276: (0, 20)}
"""Ethernet and Linux's cooked captures, by where the EtherType and the payload start."""
_IP_TYPES = (b"\x08\x00", b"\x86\xdd")
_VLAN_TYPES = (b"\x81\x00", b"\x88\xa8")

LINK_TYPES = frozenset(_BARE_IP) | frozenset(_LABELLED)


class Packet(NamedTuple):
    source: bytes
    target: bytes
    protocol: str = "other"
    source_port: int = 0
    target_port: int = 0
    payload: bytes = b""
    sequence: int = 0
    flags: int = 0
    missing: int = 0
    """Bytes of the payload that the capture's snapshot length left out."""


def decode(frame: Frame) -> Packet | None:
    """None for a frame that holds no IP, such as ARP. Raises whatever dpkt does on a malformed one."""
    data = _ip_bytes(frame)
    if data is None:
        return None
    ip: Any = {4: dpkt.ip.IP, 6: dpkt.ip6.IP6}[data[0] >> 4](data)
    inner = ip.data
    if isinstance(inner, dpkt.udp.UDP):
        return Packet(ip.src, ip.dst, "udp", inner.sport, inner.dport, inner.data)
    if isinstance(inner, dpkt.tcp.TCP):
        missing = max(0, (ip.len if ip.v == 4 else ip.plen + 40) - len(data))
        ports = inner.sport, inner.dport
        return Packet(ip.src, ip.dst, "tcp", *ports, inner.data, inner.seq, inner.flags, missing)
    return Packet(ip.src, ip.dst)


def _ip_bytes(frame: Frame) -> bytes | None:
    data = frame.data
    if frame.link_type in _BARE_IP:
        return data[_BARE_IP[frame.link_type] :]
    label, start = _LABELLED[frame.link_type]
    while data[label : label + 2] in _VLAN_TYPES:
        label, start = start + 2, start + 4
    return data[start:] if data[label : label + 2] in _IP_TYPES else None

"""Which addresses a shared service may download from."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable, Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

Address = IPv4Address | IPv6Address
Resolve = Callable[[str], Awaitable[list[Address]]]
"""At least one address. Raises OSError."""

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Python, or an older one, takes these for global: protocols' own, 6to4 with its relays, and Azure's host agent.
_NOT_PUBLIC = tuple(map(ip_network, ("192.0.0.0/24", "2002::/16", "192.88.99.0/24", "168.63.129.16/32")))


async def look_up(host: str) -> list[Address]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(entry[4][0]) for entry in found))


def is_public(address: Address) -> bool:
    if address in _NAT64:
        return is_public(IPv4Address(address.packed[-4:]))
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in net for net in _NOT_PUBLIC)


def is_listed(address: Address, port: int, hosts: Iterable[str]) -> bool:
    """As an address, alone or with this port. A name that leads to it does not count."""
    for entry in hosts:
        with contextlib.suppress(ValueError):
            listed = urlsplit(f"//{entry}")
            if ip_address(listed.hostname or "") == address and listed.port in (None, port):
                return True
    return False

"""CORELLIUM_DOWNLOAD_HOSTS: fetches a URL for a script. It never sees the token."""

import asyncio
import functools
import ssl
from collections.abc import Awaitable, Callable
from typing import TypeVar

import httpx

from corellium_bridge.config import Inputs, Limits
from corellium_bridge.errors import CallError
from corellium_bridge.upstream._bodies import Incoming, incoming_from
from corellium_bridge.upstream._connections import connection, timeouts, translated_errors

T = TypeVar("T")

MAX_REDIRECTS = 5


class Downloader:
    def __init__(
        self,
        inputs: Inputs,
        limits: Limits,
        context: Callable[[], ssl.SSLContext] = ssl.create_default_context,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._hosts = inputs.download_hosts
        self._stall_seconds = limits.stall_seconds
        self._context = functools.cache(context)
        self._transport = transport

    def check(self, address: str, base: httpx.URL | None = None) -> httpx.URL:
        """The URL that would be dialled. Raises CallError."""
        try:
            url = base.join(address) if base else httpx.URL(address)
            host = url.raw_host.decode()
        except (httpx.InvalidURL, ValueError):
            raise CallError(f"{address[:200]!r} is not a URL.") from None
        if url.scheme not in ("http", "https") or not host or url.userinfo:
            raise CallError("Only http and https URLs without a user name can be downloaded.", kind="refused")
        if base and base.scheme == "https" and url.scheme == "http":
            raise CallError(
                f"{base.host} redirects from https to plain http, which is not followed.", kind="refused"
            )
        if not any(_matches(allowed, url) for allowed in self._hosts):
            how = f"{base.host} redirects to {url.netloc.decode()}, which" if base else url.netloc.decode()
            raise CallError(
                f"{how} is not in CORELLIUM_DOWNLOAD_HOSTS. The operator can add it there, "
                "or put the file in one of CORELLIUM_INPUT_DIRS.",
                kind="refused",
            )
        return url

    async def fetch(self, address: str, consume: Callable[[Incoming], Awaitable[T]]) -> T:
        url = self.check(address)
        for _ in range(MAX_REDIRECTS + 1):
            transport = self._transport or connection(url, await asyncio.to_thread(self._context))
            headers = {"user-agent": "corellium-mcp", "accept": "*/*"}
            request = httpx.Request(
                "GET", url, headers=headers, extensions={"timeout": timeouts(self._stall_seconds)}
            )
            try:
                with translated_errors(url.host, self._stall_seconds, "Check the URL and the network."):
                    response = await transport.handle_async_request(request)
                    try:
                        if response.is_success:
                            return await consume(incoming_from(response))
                    finally:
                        await response.aclose()
            finally:
                if transport is not self._transport:
                    await transport.aclose()
            if not response.has_redirect_location:
                message = (
                    f"{url.host} answered {response.status_code} {response.reason_phrase}. Check the URL."
                )
                raise CallError(message, kind="unreachable", status=response.status_code)
            url = self.check(response.headers["location"], url)
        raise CallError(f"The URL redirects more than {MAX_REDIRECTS} times.", kind="unreachable")


def _matches(allowed: str, url: httpx.URL) -> bool:
    """`host` and `*.domain` allow any port, `host:port` that one."""
    host = url.raw_host.decode().lower()
    host = f"[{host}]" if ":" in host else host
    port = url.port or (443 if url.scheme == "https" else 80)
    if allowed.startswith("*."):
        return host.endswith(allowed[1:]) or f"{host}:{port}".endswith(allowed[1:])
    return allowed in (host, f"{host}:{port}")

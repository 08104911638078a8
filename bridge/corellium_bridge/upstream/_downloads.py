"""CORELLIUM_DOWNLOAD_HOSTS: fetches a URL for a script. It never sees the token."""

import asyncio
import contextlib
import functools
import ssl
from collections.abc import Awaitable, Callable
from typing import TypeVar

import httpx

from corellium_bridge._storing import HOW_TO_UPLOAD
from corellium_bridge.config import Inputs, Limits
from corellium_bridge.errors import CallError, NeverSent
from corellium_bridge.upstream._addresses import Address, Resolve, is_listed, is_public, look_up
from corellium_bridge.upstream._bodies import Incoming, incoming_from
from corellium_bridge.upstream._connections import connection, proxy_for, timeouts, translated_errors

T = TypeVar("T")

MAX_REDIRECTS = 5
_ADVICE = "Check the URL and the network."


class Downloader:
    def __init__(
        self,
        inputs: Inputs,
        limits: Limits,
        context: Callable[[], ssl.SSLContext] = ssl.create_default_context,
        transport: httpx.AsyncBaseTransport | None = None,
        resolve: Resolve = look_up,
    ) -> None:
        """A `transport` takes the network's place, so no address is looked up for it."""
        self._is_shared = inputs.shared
        self._resolve = resolve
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
            otherwise = (
                f". {HOW_TO_UPLOAD}"
                if self._is_shared
                else ", or put the file in one of CORELLIUM_INPUT_DIRS."
            )
            raise CallError(
                f"{how} is not in CORELLIUM_DOWNLOAD_HOSTS. The operator can add it there{otherwise}",
                kind="refused",
            )
        return url

    async def vet(self, address: str) -> None:
        """Refuse what `fetch` would before it connects."""
        await self._targets(self.check(address))

    async def fetch(self, address: str, consume: Callable[[Incoming], Awaitable[T]]) -> T:
        url = self.check(address)
        for _ in range(MAX_REDIRECTS + 1):
            targets = await self._targets(url)
            transport = self._transport or connection(url, await asyncio.to_thread(self._context))
            try:
                with translated_errors(url.host, self._stall_seconds, _ADVICE):
                    response = await self._get(transport, url, targets)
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

    async def _targets(self, url: httpx.URL) -> list[httpx.URL]:
        """What to dial, in turn. In the service these hold the addresses that were judged, not the name."""
        if not self._is_shared or self._transport is not None:
            return [url]
        try:
            found = await self._resolve(url.raw_host.decode())
        except (OSError, UnicodeError) as error:
            raise NeverSent(f"Cannot reach {url.host}: {error}. {_ADVICE}", kind="unreachable") from None
        allowed = [each for each in found if is_public(each) or is_listed(each, _port(url), self._hosts)]
        # A proxy takes a name and picks the address itself, so there every one must pass.
        is_proxied = proxy_for(url) is not None
        if not allowed or (is_proxied and allowed != found):
            raise _not_public(url, next(each for each in found if each not in allowed))
        return [url] if is_proxied else [url.copy_with(host=str(each)) for each in allowed]

    async def _get(
        self, transport: httpx.AsyncBaseTransport, url: httpx.URL, targets: list[httpx.URL]
    ) -> httpx.Response:
        async def get(target: httpx.URL) -> httpx.Response:
            headers = {"host": url.netloc.decode(), "user-agent": "corellium-mcp", "accept": "*/*"}
            extensions: dict[str, object] = {"timeout": timeouts(self._stall_seconds)}
            if target != url:
                extensions["sni_hostname"] = url.raw_host.decode()
            request = httpx.Request("GET", target, headers=headers, extensions=extensions)
            return await transport.handle_async_request(request)

        for target in targets[:-1]:
            with contextlib.suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await get(target)
        return await get(targets[-1])


def _not_public(url: httpx.URL, address: Address) -> CallError:
    return CallError(
        f"{url.host} has the address {address}, which is not public. A shared service downloads from there only if "
        f"the operator lists that very address in CORELLIUM_DOWNLOAD_HOSTS. {HOW_TO_UPLOAD}",
        kind="refused",
    )


def _port(url: httpx.URL) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def _matches(allowed: str, url: httpx.URL) -> bool:
    """`host` and `*.domain` allow any port, `host:port` that one."""
    host = url.raw_host.decode().lower()
    host = f"[{host}]" if ":" in host else host
    port = _port(url)
    if allowed.startswith("*."):
        return host.endswith(allowed[1:]) or f"{host}:{port}".endswith(allowed[1:])
    return allowed in (host, f"{host}:{port}")

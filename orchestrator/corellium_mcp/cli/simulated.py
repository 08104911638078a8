"""Demo mode: the simulator in the tenant's place. Runs and the bridge do not know the difference."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import corellium_sim
from corellium_bridge.config import Tenant
from corellium_mcp.settings.model import Settings
from corellium_sim import DOWNLOAD_HOST

if TYPE_CHECKING:
    import httpx


class DemoDownloads:
    """The simulator answers for its host. Hosts that the operator allowed are fetched as usual."""

    async def handle_async_request(self, request: "httpx.Request") -> "httpx.Response":
        import httpx

        if request.url.host == DOWNLOAD_HOST:
            return await corellium_sim.download_transport().handle_async_request(request)
        # Not kept alive, so the connection closes with its response.
        network = httpx.AsyncHTTPTransport(limits=httpx.Limits(max_keepalive_connections=0))
        return await network.handle_async_request(request)


def download_transport() -> "httpx.AsyncBaseTransport":
    # Not a subclass, because importing httpx would hold up the MCP handshake.
    return cast("httpx.AsyncBaseTransport", DemoDownloads())


@contextmanager
def simulated(settings: Settings) -> Iterator[Settings]:
    _forget_proxies()
    inputs = settings.bridge.inputs
    inputs = replace(inputs, download_hosts=(*inputs.download_hosts, DOWNLOAD_HOST))
    with corellium_sim.serve() as simulator:
        # The port is new at each start, yet a later demo should see an earlier one's artifacts.
        tenant = Tenant(simulator.origin, simulator.token, ca_bundle=simulator.ca_bundle, identity="demo")
        yield replace(settings, tenant=tenant, bridge=replace(settings.bridge, inputs=inputs))


def _forget_proxies() -> None:
    """A proxy would look for the simulator's loopback port on its own machine."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ["no_proxy"] = "*"  # Or macOS would fall back on the system's proxy.

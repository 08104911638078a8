"""What a command talks to: the configured tenant, or the simulator standing in for one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from corellium_bridge.config import Tenant
from corellium_mcp.cli.options import checked, current_settings
from corellium_mcp.settings.model import Settings

if TYPE_CHECKING:
    import httpx

DEMO_DOWNLOAD_HOST = "example.com"


@dataclass(frozen=True)
class Target:
    settings: Settings
    download_transport: "httpx.AsyncBaseTransport | None" = None


@contextmanager
def open_target(*, demo: bool, quiet: bool = False) -> Iterator[Target]:
    settings = current_settings(demo=demo, quiet=quiet)
    if not demo or settings.problem:
        yield Target(settings)
        return

    import corellium_sim

    _forget_proxies()
    inputs = settings.bridge.inputs
    inputs = replace(inputs, download_hosts=(*inputs.download_hosts, DEMO_DOWNLOAD_HOST))
    with corellium_sim.serve() as simulator:
        tenant = Tenant(simulator.origin, simulator.token, ca_bundle=simulator.ca_bundle)
        settings = replace(settings, tenant=tenant, bridge=replace(settings.bridge, inputs=inputs))
        yield Target(settings, corellium_sim.download_transport())


def checked_tenant(settings: Settings) -> Tenant:
    tenant = checked(settings).tenant
    assert tenant, "settings without a problem have a tenant"
    return tenant


def _forget_proxies() -> None:
    """A proxy would be asked for our loopback port on its own machine."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ["no_proxy"] = "*"  # macOS would fall back on the system's proxy.

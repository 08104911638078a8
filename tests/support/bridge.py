"""A bridge session in the test's own process, with no sandbox before it."""

import contextlib
import functools
import itertools

from corellium_bridge.bridge import Bridge
from corellium_bridge.calls._messages import Request
from corellium_bridge.config import BridgeSettings, Ceiling, Inputs, Limits, Tenant
from corellium_bridge.policy import Grant
from corellium_bridge.upstream import Upstream
from corellium_bridge.upstream._downloads import Downloader
from corellium_spec.catalog import load_catalog

builtin_catalog = functools.cache(load_catalog)
_numbers = itertools.count()


@contextlib.asynccontextmanager
async def open_session(server, folder, *, catalog=None, ceiling=None, inputs=None, limits=None, **grant):
    """The session also gets `call(method, path, **fields)`, which answers as a script would see it."""
    tenant = Tenant(server.origin, server.token, ca_bundle=server.ca_bundle)
    settings = BridgeSettings(
        folder / "artifacts",
        folder / "audit.jsonl",
        ceiling or Ceiling(),
        inputs or Inputs(),
        limits or Limits(),
    )
    downloader = Downloader(settings.inputs, settings.limits, tenant.ssl_context)
    bridge = Bridge(catalog or builtin_catalog(), Upstream(tenant, settings.limits), downloader, settings)
    session = bridge.open_session(Grant(f"run-{next(_numbers)}", "the script", **grant))

    async def call(method, path, payload=b"", **fields):
        return (await session.request(Request(method=method, path=path, **fields), payload)).content()

    session.call = call
    try:
        yield session
    finally:
        await session.aclose()
        await bridge.aclose()

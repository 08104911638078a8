"""The heavy half of the server, which a run needs and the MCP handshake does not."""

import asyncio
import contextlib
import logging

import httpx

from corellium_bridge._access import Caller
from corellium_bridge.audit._chain import Chain
from corellium_bridge.bridge import Bridge
from corellium_bridge.channel import reap_folders
from corellium_bridge.config import Tenant
from corellium_bridge.conversation._execution import Execution
from corellium_bridge.policy import Grant
from corellium_bridge.session import LATE_ANSWER_SECONDS
from corellium_bridge.upstream import Upstream
from corellium_bridge.upstream._downloads import Downloader
from corellium_mcp.runs._life import _REPLY_SECONDS, Run
from corellium_mcp.sandbox.base import Guest
from corellium_mcp.sandbox.factory import open_sandbox
from corellium_mcp.settings.model import Settings
from corellium_spec.model import Catalog

logger = logging.getLogger(__name__)


def open_bridge(
    settings: Settings,
    tenant: Tenant,
    catalog: Catalog,
    download_transport: httpx.AsyncBaseTransport | None = None,
    chain: Chain | None = None,
) -> Bridge:
    """Blocks while certificates load. Raises OSError for a CA bundle that cannot be read."""
    limits = settings.bridge.limits
    # CORELLIUM_INSECURE_TLS is about the tenant. Downloads are always verified.
    verified = Tenant(tenant.origin, "", ca_bundle=tenant.ca_bundle)
    downloader = Downloader(settings.bridge.inputs, limits, verified.ssl_context, download_transport)
    return Bridge(catalog, Upstream(tenant, limits), downloader, settings.bridge, chain)


class Executor:
    """Brings a run, a fresh sandbox and the bridge together."""

    def __init__(self, settings: Settings, bridge: Bridge) -> None:
        self.bridge = bridge
        self._sandbox = open_sandbox(settings.sandbox, settings.bridge.limits)
        self._closing: dict[asyncio.Task[None], Execution | None] = {}
        self._reaping = asyncio.create_task(asyncio.to_thread(reap_folders))

    async def execute(
        self,
        run: Run,
        code: str,
        *,
        allow_destructive: bool,
        dry_run: bool,
        caller: Caller | None = None,
        turn: asyncio.Lock | None = None,
    ) -> None:
        """Run the script until it ends or this is cancelled. Raises SandboxUnavailable.

        Runs that share a `turn` ask the pool one at a time.
        """
        async with turn or contextlib.nullcontext():
            guest = await self._sandbox.start()
        execution, pause = None, 0.0
        try:
            if run.status == "running":
                grant = Grant(run.id, code, allow_destructive, dry_run)
                execution = self.bridge.begin(grant, caller, run.record)
                await run.perform(guest, execution)
                pause = _REPLY_SECONDS
        finally:
            closing = asyncio.create_task(_clear_away(guest, execution, pause))
            self._closing[closing] = execution
            closing.add_done_callback(self._closing.pop)

    async def aclose(self) -> None:
        # The sandboxes go first, since a client that has quit will soon kill a server that lingers.
        await self._sandbox.aclose()
        if any(execution and execution.awaits_answers for execution in self._closing.values()):
            logger.warning("Waiting up to %d s for the answer to a write, to record it.", LATE_ANSWER_SECONDS)
        await asyncio.gather(self._reaping, *self._closing, return_exceptions=True)
        await self.bridge.aclose()


async def _clear_away(guest: Guest, execution: Execution | None, pause: float) -> None:
    await asyncio.sleep(pause)
    await asyncio.gather(guest.destroy(), *([execution.aclose()] if execution else []))


Backend = Executor  # its released name

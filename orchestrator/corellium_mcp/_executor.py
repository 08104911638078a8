"""The heavy half of the server, which a run needs and the MCP handshake does not."""

import asyncio

import httpx

from corellium_bridge.bridge import Bridge
from corellium_bridge.channel import reap_folders
from corellium_bridge.config import Tenant
from corellium_bridge.conversation import Conversation
from corellium_bridge.policy import Grant
from corellium_bridge.upstream import Upstream
from corellium_bridge.upstream._downloads import Downloader
from corellium_mcp.runs.run import Run
from corellium_mcp.sandbox.factory import open_sandbox
from corellium_mcp.settings.model import Settings
from corellium_spec.model import Catalog


def open_bridge(
    settings: Settings,
    tenant: Tenant,
    catalog: Catalog,
    download_transport: httpx.AsyncBaseTransport | None = None,
) -> Bridge:
    """Blocks while certificates load. Raises OSError for a CA bundle that cannot be read."""
    limits = settings.bridge.limits
    # CORELLIUM_INSECURE_TLS is about the tenant. Downloads are always verified.
    verified = Tenant(tenant.origin, "", ca_bundle=tenant.ca_bundle)
    downloader = Downloader(settings.bridge.inputs, limits, verified.ssl_context, download_transport)
    return Bridge(catalog, Upstream(tenant, limits), downloader, settings.bridge)


class Executor:
    def __init__(self, settings: Settings, bridge: Bridge) -> None:
        self.bridge = bridge
        self._sandbox = open_sandbox(settings.sandbox, settings.bridge.limits)
        self._chores: set[asyncio.Task[None]] = {asyncio.create_task(asyncio.to_thread(reap_folders))}

    async def execute(self, run: Run, code: str, *, allow_destructive: bool, dry_run: bool) -> None:
        """Run the script in a fresh guest until it ends or this is cancelled. Raises SandboxUnavailable."""
        guest = await self._sandbox.start()
        try:
            if run.status != "running":
                return
            session = self.bridge.open_session(Grant(run.id, code, allow_destructive, dry_run))
            ended = asyncio.get_running_loop().create_future()
            conversation = Conversation(
                session, lambda ending: None if ended.done() else ended.set_result(ending)
            )
            run.attach(guest.level, session, conversation)
            try:
                await conversation.start(guest.channel)
                ending = await ended
            finally:
                conversation.stop()
                chore = asyncio.create_task(session.aclose())
                self._chores.add(chore)
                chore.add_done_callback(self._chores.discard)
            run.ended(ending, await guest.explain_exit() if ending.vanished else None)
        finally:
            await guest.destroy()

    async def aclose(self) -> None:
        await self._sandbox.aclose()
        if self._chores:
            await asyncio.wait(self._chores, timeout=1)
        for chore in self._chores:
            chore.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)
        await self.bridge.aclose()


Backend = Executor  # its released name

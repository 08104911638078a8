"""`CORELLIUM_SANDBOX=kubernetes`: one pod a run. Nothing here imports the client until a pod is wanted."""

import asyncio
import importlib
import secrets
from typing import TYPE_CHECKING

from corellium_bridge.config import Limits
from corellium_mcp.sandbox.base import Guest, SandboxUnavailable
from corellium_mcp.sandbox.kubernetes import _advice as advice
from corellium_mcp.settings._kubernetes import KubernetesSettings

if TYPE_CHECKING:
    from corellium_mcp.sandbox.kubernetes._fleet import Fleet


class PodSandbox:
    def __init__(
        self, settings: KubernetesSettings, image: str | None, limits: Limits, *, housekeeping: bool = True
    ) -> None:
        self._settings, self._image, self._limits = settings, image, limits
        self._housekeeping = housekeeping
        self._fleet: Fleet | None = None
        self._connecting = asyncio.Lock()

    async def start(self) -> Guest:
        async with self._connecting:
            self._fleet = fleet = self._fleet or await self._connect()
        return await fleet.start()

    async def aclose(self) -> None:
        fleet, self._fleet = self._fleet, None
        if fleet:
            await fleet.aclose()

    async def _connect(self) -> "Fleet":
        if not (self._image and self._settings.namespace):
            raise SandboxUnavailable("Set CORELLIUM_KUBERNETES_NAMESPACE and CORELLIUM_SANDBOX_IMAGE.")
        try:
            await asyncio.to_thread(importlib.import_module, "kubernetes_asyncio")  # it takes a second
        except ImportError as error:
            raise SandboxUnavailable(advice.no_extra(error)) from error
        from corellium_mcp.sandbox.kubernetes._api import Namespace
        from corellium_mcp.sandbox.kubernetes._fleet import Fleet
        from corellium_mcp.sandbox.kubernetes._guest import Order

        order = Order(self._image, self._settings, self._limits, owner=secrets.token_hex(8))
        return Fleet(await Namespace.connect(self._settings.namespace), order, sweeps=self._housekeeping)

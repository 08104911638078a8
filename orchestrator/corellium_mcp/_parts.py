"""The heavy parts that all of a server's calls share. Each loads on first need, or after `warm_up`."""

import asyncio
import contextlib
import importlib
from typing import TYPE_CHECKING

from corellium_mcp.runs._errors import CannotRun
from corellium_mcp.settings.model import Settings
from corellium_spec.model import Catalog, SpecError

if TYPE_CHECKING:
    import httpx

    from corellium_bridge.audit._chain import Chain
    from corellium_mcp._executor import Executor
    from corellium_mcp.search import Search


class Parts:
    def __init__(
        self,
        settings: Settings,
        download_transport: "httpx.AsyncBaseTransport | None" = None,
        chain: "Chain | None" = None,
    ) -> None:
        self.settings = settings
        self.closing = False
        """No more scripts start."""
        # One import at a time: threads that import the same packages can deadlock, and the GIL allows no gain.
        self.loading = asyncio.Lock()
        self._download_transport = download_transport
        self._chain = chain
        self._catalog: Catalog | None = None
        self._pin_problem: str | None = None
        self._search_lacks_pin = False
        self._executor: asyncio.Task[Executor] | None = None
        self._search: asyncio.Task[Search] | None = None

    def warm_up(self) -> None:
        if not self.closing:
            self._executor_task()
            self._search_task()

    async def executor(self) -> "Executor":
        """Raises CannotRun."""
        return await asyncio.shield(self._executor_task())

    async def search(self) -> "Search":
        return await asyncio.shield(self._search_task())

    async def aclose(self) -> None:
        if self._executor is not None:
            with contextlib.suppress(CannotRun):
                await (await self._executor).aclose()
        await self._drop_search()

    def _executor_task(self) -> "asyncio.Task[Executor]":
        """A failure is not kept: the next run tries again, since the cause may have been mended."""
        if self._executor is None or (self._executor.done() and self._executor.exception()):
            self._executor = asyncio.create_task(self._load_executor())
        return self._executor

    def _search_task(self) -> "asyncio.Task[Search]":
        self._search = self._search or asyncio.create_task(self._load_search())
        return self._search

    async def _drop_search(self) -> None:
        search, self._search = self._search, None
        if search is not None:
            await (await search).aclose()

    async def _load_executor(self) -> "Executor":
        settings = self.settings
        if settings.tenant is None or settings.problem:
            problem = settings.problem or "Set CORELLIUM_API_HOST and CORELLIUM_API_TOKEN."
            raise CannotRun(f"{problem}\nA server that is running must then be restarted.")
        async with self.loading:
            catalog = await self._loaded_catalog()
            if self._pin_problem:
                raise CannotRun(self._pin_problem)
            await asyncio.to_thread(importlib.import_module, "corellium_mcp._executor")
            from corellium_mcp._executor import Executor, open_bridge

            try:
                bridge = await asyncio.to_thread(
                    open_bridge, settings, settings.tenant, catalog, self._download_transport, self._chain
                )
            except OSError as error:
                raise CannotRun(
                    f"CORELLIUM_CA_BUNDLE cannot be loaded: {error}. It must be a PEM file."
                ) from None
        if self._search_lacks_pin:
            await self._drop_search()
        return Executor(settings, bridge)

    async def _loaded_catalog(self) -> Catalog:
        if self._catalog is None or self._pin_problem:
            self._catalog, self._pin_problem = await asyncio.to_thread(_load_catalog, self.settings)
        return self._catalog

    async def _load_search(self) -> "Search":
        def build(catalog: Catalog) -> "Search":
            from corellium_mcp.search import Search

            return Search(catalog, self.settings.search)

        async with self.loading:
            catalog = await self._loaded_catalog()
            self._search_lacks_pin = self._pin_problem is not None
            return await asyncio.to_thread(build, catalog)


def _load_catalog(settings: Settings) -> tuple[Catalog, str | None]:
    """A pin that cannot be read stops runs, but search goes on with the built-in catalog."""
    from corellium_spec.catalog import load_catalog

    try:
        return load_catalog(settings.pinned_spec), None
    except SpecError as error:
        return load_catalog(), str(error)

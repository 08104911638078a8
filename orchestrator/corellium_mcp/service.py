"""What the two tools do, apart from MCP. The server and the CLI both call this."""

import asyncio
import contextlib
import importlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Self

from corellium_bridge.artifacts import store_for
from corellium_bridge.errors import over_limit
from corellium_mcp.runs.registry import CannotRun, Registry
from corellium_mcp.runs.reply import RunReply, plain_reply
from corellium_mcp.runs.run import Run
from corellium_mcp.settings.model import Settings
from corellium_mcp.tools import Detail, Kind, RunArguments
from corellium_spec.model import Catalog, SpecError

if TYPE_CHECKING:
    import httpx

    from corellium_mcp._executor import Executor
    from corellium_mcp.search import Search

OnProgress = Callable[[float, str], Awaitable[None]]
"""Takes the seconds since the run began, and what it is doing."""

PROGRESS_SECONDS = 0.25
HEARTBEAT_SECONDS = 5
NOT_CONFIRMED = (
    "The script did not run: CORELLIUM_DESTRUCTIVE=confirm needs a person to agree to allow_destructive, and nobody "
    "did. If the client cannot ask, the person can use `corellium-mcp run --allow-destructive` in a terminal."
)


class Service:
    """Cheap to make. The bridge, the sandboxes and the index load on first need, or after `warm_up`."""

    def __init__(
        self, settings: Settings, download_transport: "httpx.AsyncBaseTransport | None" = None
    ) -> None:
        self.artifacts = store_for(settings.tenant, settings.bridge)
        self._settings = settings
        self._closing = False
        self._download_transport = download_transport
        self._runs = Registry(settings.bridge.limits, settings.sandbox.levels[0])
        self._catalog: asyncio.Task[tuple[Catalog, str | None]] | None = None
        self._executor: asyncio.Task[Executor] | None = None
        self._search: asyncio.Task[Search] | None = None
        # One import at a time: threads that import the same packages can deadlock, and the GIL allows no gain.
        self._loading = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closing = True
        await self._runs.aclose()
        for loading in (self._executor, self._search):
            if loading is not None:
                with contextlib.suppress(CannotRun):
                    await (await loading).aclose()

    def warm_up(self) -> None:
        if not self._closing:
            self._executor_task()
            self._search_task()

    async def search(
        self, query: str, detail: Detail = "summary", kind: Kind | None = None, limit: int | None = None
    ) -> str:
        return await (await asyncio.shield(self._search_task())).answer(query, detail, kind, limit)

    def needs_confirmation(self, arguments: RunArguments) -> bool:
        ceiling = self._settings.bridge.ceiling
        asks = (
            bool(arguments.code)
            and arguments.allow_destructive
            and not (arguments.dry_run or arguments.run_id)
        )
        return asks and ceiling.destructive == "confirm" and not ceiling.read_only

    async def run(
        self, arguments: RunArguments, *, on_progress: OnProgress | None = None, confirmed: bool = False
    ) -> RunReply:
        """Cancelling the call that started a run ends the run. Cancelling a later call ends only the waiting."""
        try:
            if arguments.run_id:
                return await self._rejoin(arguments, on_progress)
            if arguments.cancel:
                raise CannotRun(
                    "`cancel` needs the `run_id` of the run to end. Call with no arguments to list runs."
                )
            if not arguments.code:
                return plain_reply(result={"runs": self._runs.recent()})
            run = self._start(arguments, arguments.code, confirmed)
        except CannotRun as error:
            return plain_reply(error=str(error))
        try:
            return await _wait(run, arguments.wait_ms, on_progress)
        except asyncio.CancelledError:
            run.cancel()
            raise

    async def _rejoin(self, arguments: RunArguments, on_progress: OnProgress | None) -> RunReply:
        """Any `code` beside a `run_id` is ignored, so that a script never runs twice."""
        run = self._runs.find(str(arguments.run_id))
        if arguments.cancel:
            run.cancel()
            await run.finished.wait()
        return await _wait(run, arguments.wait_ms, on_progress)

    def _start(self, arguments: RunArguments, code: str, confirmed: bool) -> Run:
        limit = self._settings.bridge.limits.script_bytes
        data = code.encode("utf-8", "replace")
        if len(data) > limit:
            advice = "Pass data as a local file or an artifact, not in the code."
            raise CannotRun(over_limit("The script's size", "script_bytes", limit, advice).message)
        if self.needs_confirmation(arguments) and not confirmed:
            raise CannotRun(NOT_CONFIRMED)
        return self._runs.start(partial(self._execute, data.decode(), arguments), arguments.timeout_ms)

    async def _execute(self, code: str, arguments: RunArguments, run: Run) -> None:
        executor = await asyncio.shield(self._executor_task())
        await executor.execute(
            run, code, allow_destructive=arguments.allow_destructive, dry_run=arguments.dry_run
        )

    def _executor_task(self) -> "asyncio.Task[Executor]":
        self._executor = self._executor or asyncio.create_task(self._load_executor())
        return self._executor

    def _search_task(self) -> "asyncio.Task[Search]":
        self._search = self._search or asyncio.create_task(self._load_search())
        return self._search

    async def _loaded_catalog(self) -> tuple[Catalog, str | None]:
        self._catalog = self._catalog or asyncio.create_task(asyncio.to_thread(_load_catalog, self._settings))
        return await self._catalog

    async def _load_executor(self) -> "Executor":
        settings = self._settings
        async with self._loading:
            catalog, problem = await self._loaded_catalog()
            if settings.tenant is None or settings.problem or problem:
                raise CannotRun(
                    settings.problem or problem or "Set CORELLIUM_API_HOST and CORELLIUM_API_TOKEN."
                )
            await asyncio.to_thread(importlib.import_module, "corellium_mcp._executor")
            from corellium_mcp._executor import Executor, open_bridge

            try:
                bridge = await asyncio.to_thread(
                    open_bridge, settings, settings.tenant, catalog, self._download_transport
                )
            except OSError as error:
                raise CannotRun(
                    f"CORELLIUM_CA_BUNDLE cannot be loaded: {error}. It must be a PEM file."
                ) from None
        return Executor(settings, bridge)

    async def _load_search(self) -> "Search":
        def build(catalog: Catalog) -> "Search":
            from corellium_mcp.search import Search

            return Search(catalog, self._settings.search)

        async with self._loading:
            catalog, _ = await self._loaded_catalog()
            return await asyncio.to_thread(build, catalog)


def _load_catalog(settings: Settings) -> tuple[Catalog, str | None]:
    """A pin that cannot be read stops runs, but search goes on with the built-in catalog."""
    from corellium_spec.catalog import load_catalog

    try:
        return load_catalog(settings.pinned_spec), None
    except SpecError as error:
        return load_catalog(), str(error)


async def _wait(run: Run, wait_ms: float, on_progress: OnProgress | None) -> RunReply:
    reporting = asyncio.create_task(_report(run, on_progress)) if on_progress else None
    try:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(wait_ms / 1000):
                await run.finished.wait()
        if run.status != "running":
            await run.finished.wait()
    finally:
        if reporting is not None:
            reporting.cancel()
    return run.reply()


async def _report(run: Run, on_progress: OnProgress) -> None:
    said, said_at = "", 0.0
    while True:
        await asyncio.sleep(PROGRESS_SECONDS)
        if run.progress != said or run.seconds - said_at >= HEARTBEAT_SECONDS:
            said, said_at = run.progress, run.seconds
            await on_progress(round(said_at, 2), said)

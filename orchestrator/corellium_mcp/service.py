"""What the two tools do, apart from MCP. The server and the CLI both call this."""

import asyncio
import contextlib
import importlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Self

from corellium_bridge._access import Caller
from corellium_bridge.artifacts import store_for
from corellium_bridge.errors import over_limit
from corellium_mcp._token_file import CurrentToken
from corellium_mcp.runs._errors import CannotRun
from corellium_mcp.runs._life import Run
from corellium_mcp.runs._records import Records
from corellium_mcp.runs._wording import with_warnings
from corellium_mcp.runs.registry import Registry
from corellium_mcp.runs.reply import RunReply, plain_reply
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
_RECORD_POLL_SECONDS = 0.5
_CANCEL_SECONDS = 5
_CANCEL_UNHEARD = (
    "Another server has this run, and has not answered. The run ends when that server is resumed."
)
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
        self._token = settings.tenant and CurrentToken(settings.tenant)
        # Who may read a run's artifacts may read its reply.
        records = (
            Records(settings.state_dir / "runs", str(self.artifacts.audience)) if settings.tenant else None
        )
        self._runs = Registry(settings.bridge.limits, settings.sandbox.levels[0], records)
        self._catalog: Catalog | None = None
        self._pin_problem: str | None = None
        self._search_lacks_pin = False
        self._executor: asyncio.Task[Executor] | None = None
        self._search: asyncio.Task[Search] | None = None
        # One import at a time: threads that import the same packages can deadlock, and the GIL allows no gain.
        self._loading = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.interrupt()
        await self._runs.finished()
        if self._executor is not None:
            with contextlib.suppress(CannotRun):
                await (await self._executor).aclose()
        await self._runs.aclose()
        await self._drop_search()

    def interrupt(self) -> None:
        """The server is about to stop: end its runs, as interrupted and not as cancelled."""
        self._closing = True
        self._runs.interrupt()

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
                return await self._runs.listed()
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
        if (run_id := str(arguments.run_id)) not in self._runs:
            return await self._follow_record(run_id, arguments, on_progress)
        run = self._runs.find(run_id)
        if arguments.cancel:
            run.cancel()
            await run.finished.wait()
        return await _wait(run, arguments.wait_ms, on_progress)

    async def _follow_record(
        self, run_id: str, arguments: RunArguments, on_progress: OnProgress | None
    ) -> RunReply:
        """A run of an earlier server, or of another that shares the state folder."""
        now = asyncio.get_running_loop().time
        began, seconds = now(), max(arguments.wait_ms / 1000, _CANCEL_SECONDS if arguments.cancel else 0)
        reply = await self._runs.recorded(run_id, cancel=arguments.cancel)
        while reply.fields["status"] == "running" and (left := began + seconds - now()) > 0:
            await asyncio.sleep(min(left, _RECORD_POLL_SECONDS))
            if on_progress:
                await on_progress(round(now() - began, 2), reply.fields["progress"])
            reply = await self._runs.recorded(run_id)
        unheard = arguments.cancel and reply.fields["status"] == "running"
        return RunReply(with_warnings(reply.fields, [_CANCEL_UNHEARD] if unheard else []))

    def _start(self, arguments: RunArguments, code: str, confirmed: bool) -> Run:
        limit = self._settings.bridge.limits.script_bytes
        data = code.encode("utf-8", "replace")
        if len(data) > limit:
            advice = "Pass data as a local file or an artifact, not in the code."
            raise CannotRun(over_limit("The script's size", "script_bytes", limit, advice).message)
        if self._closing:
            raise CannotRun("The server is shutting down.")
        if self.needs_confirmation(arguments) and not confirmed:
            raise CannotRun(NOT_CONFIRMED)
        return self._runs.start(partial(self._execute, data.decode(), arguments), arguments.timeout_ms)

    async def _execute(self, code: str, arguments: RunArguments, run: Run) -> None:
        executor = await asyncio.shield(self._executor_task())
        assert self._token, "an executor has a tenant"
        caller = Caller(await self._token.read(), self._settings.bridge.ceiling)
        run.warnings += filter(None, [self._token.problem])
        await executor.execute(
            run, code, allow_destructive=arguments.allow_destructive, dry_run=arguments.dry_run, caller=caller
        )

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
        settings = self._settings
        if settings.tenant is None or settings.problem:
            problem = settings.problem or "Set CORELLIUM_API_HOST and CORELLIUM_API_TOKEN."
            raise CannotRun(f"{problem}\nA server that is running must then be restarted.")
        async with self._loading:
            catalog = await self._loaded_catalog()
            if self._pin_problem:
                raise CannotRun(self._pin_problem)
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
        if self._search_lacks_pin:
            await self._drop_search()
        return Executor(settings, bridge)

    async def _loaded_catalog(self) -> Catalog:
        if self._catalog is None or self._pin_problem:
            self._catalog, self._pin_problem = await asyncio.to_thread(_load_catalog, self._settings)
        return self._catalog

    async def _load_search(self) -> "Search":
        def build(catalog: Catalog) -> "Search":
            from corellium_mcp.search import Search

            return Search(catalog, self._settings.search)

        async with self._loading:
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


async def _wait(run: Run, wait_ms: float, on_progress: OnProgress | None) -> RunReply:
    reporting = asyncio.create_task(_report(run, on_progress)) if on_progress else None
    try:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(wait_ms / 1000):
                await run.finished.wait()
        return await run.current()
    finally:
        if reporting is not None:
            reporting.cancel()


async def _report(run: Run, on_progress: OnProgress) -> None:
    said, said_at = "", 0.0
    while True:
        await asyncio.sleep(PROGRESS_SECONDS)
        if run.progress != said or run.seconds - said_at >= HEARTBEAT_SECONDS:
            said, said_at = run.progress, run.seconds
            await on_progress(round(said_at, 2), said)

"""What the two tools do, apart from MCP. The server and the CLI both call this."""

import asyncio
import contextlib
import hashlib
import importlib
from functools import partial
from typing import TYPE_CHECKING, Self

from corellium_bridge._access import Caller
from corellium_bridge._questions import WHY_NOT, Answer
from corellium_bridge.artifacts import store_for
from corellium_bridge.errors import over_limit
from corellium_mcp._token_file import CurrentToken
from corellium_mcp.runs._asking import Put
from corellium_mcp.runs._errors import CannotRun
from corellium_mcp.runs._life import Run
from corellium_mcp.runs._records import Records
from corellium_mcp.runs._waiting import HEARTBEAT_SECONDS as HEARTBEAT_SECONDS
from corellium_mcp.runs._waiting import PROGRESS_SECONDS as PROGRESS_SECONDS
from corellium_mcp.runs._waiting import OnProgress as OnProgress
from corellium_mcp.runs._waiting import wait, wait_as_owner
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

_RECORD_POLL_SECONDS = 0.5
_CANCEL_SECONDS = 5
_WHOLE_SCRIPT = "Run this script with allow_destructive?"
_CANCEL_UNHEARD = (
    "Another server has this run, and has not answered. The run ends when that server is resumed."
)
NOT_CONFIRMED = f"The script did not run. {WHY_NOT['cannot ask']}"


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
        return self._person_decides(arguments) == "confirm"

    async def run(
        self,
        arguments: RunArguments,
        *,
        on_progress: OnProgress | None = None,
        confirmed: bool | Answer = False,
        put: Put | None = None,
    ) -> RunReply:
        """Cancelling the call that started a run ends the run. Cancelling a later call ends only the waiting.

        `confirmed` is for DESTRUCTIVE=confirm, and `put`, if the caller can reach the person, for `ask`.
        """
        try:
            if arguments.run_id:
                return await self._rejoin(arguments, on_progress, put)
            if arguments.cancel:
                raise CannotRun(
                    "`cancel` needs the `run_id` of the run to end. Call with no arguments to list runs."
                )
            if not arguments.code:
                return await self._runs.listed()
            code = self._checked(arguments.code)
            if (answer := self._answer_beforehand(arguments, confirmed, put)) not in (None, "yes"):
                return await self._turn_away(code, answer)
            run = self._runs.start(partial(self._execute, code, arguments), arguments.timeout_ms)
        except CannotRun as error:
            return plain_reply(error=str(error))
        return await wait_as_owner(run, arguments.wait_ms, on_progress, put)

    async def resume(
        self,
        arguments: RunArguments,
        answered: tuple[str, str, Answer],
        on_progress: OnProgress | None = None,
        put: Put | None = None,
    ) -> RunReply:
        """A call that is made again with a run's id, its question's and the answer. It never starts a script."""
        run_id, question_id, answer = answered
        if run_id not in self._runs:
            return await self.run(
                RunArguments(run_id=run_id, wait_ms=arguments.wait_ms), on_progress=on_progress
            )
        run = self._runs.find(run_id)
        run.desk.answer(question_id, answer)
        return await (wait if arguments.run_id else wait_as_owner)(run, arguments.wait_ms, on_progress, put)

    def _person_decides(self, arguments: RunArguments) -> str | None:
        """The mode, if it gives a person a say in this call."""
        ceiling = self._settings.bridge.ceiling
        starts = (
            arguments.code and arguments.allow_destructive and not (arguments.dry_run or arguments.run_id)
        )
        has_say = starts and ceiling.destructive in ("ask", "confirm") and not ceiling.read_only
        return ceiling.destructive if has_say else None

    def _answer_beforehand(
        self, arguments: RunArguments, confirmed: bool | Answer, put: Put | None
    ) -> Answer | None:
        mode = self._person_decides(arguments)
        if mode == "confirm":
            return confirmed if isinstance(confirmed, str) else "yes" if confirmed else "cannot ask"
        return "cannot ask" if mode == "ask" and put is None else None

    async def _turn_away(self, code: str, answer: Answer) -> RunReply:
        mode = self._settings.bridge.ceiling.destructive
        reply = plain_reply(error=f"The script did not run (CORELLIUM_DESTRUCTIVE={mode}). {WHY_NOT[answer]}")
        fields = reply.fields | {"approvals": [{"question": _WHOLE_SCRIPT, "answer": answer}]}
        return RunReply(with_warnings(fields, await self._audit_answer(code, answer)))

    async def _audit_answer(self, code: str, answer: Answer, **more: str) -> list[str]:
        """An answer about a whole script, which no bridge has seen. Gives a warning if it cannot be recorded."""
        token, path = await self._token.read() if self._token else "", self._settings.bridge.audit_log

        def append() -> None:
            from corellium_bridge.audit import AuditLog
            from corellium_bridge.masking import Masker

            script = {
                "script_sha256": hashlib.sha256(code.encode()).hexdigest(),
                "script": Masker(token).text(code),
            }
            AuditLog(path).append("approval", {**more, **script, "question": _WHOLE_SCRIPT, "answer": answer})

        try:
            async with self._loading:
                await asyncio.to_thread(importlib.import_module, "corellium_bridge.audit")
            await asyncio.to_thread(append)
        except OSError as error:
            return [f"The person's answer could not be recorded in {path}: {error.strerror}."]
        return []

    async def _rejoin(
        self, arguments: RunArguments, on_progress: OnProgress | None, put: Put | None
    ) -> RunReply:
        """Any `code` beside a `run_id` is ignored, so that a script never runs twice."""
        if (run_id := str(arguments.run_id)) not in self._runs:
            return await self._follow_record(run_id, arguments, on_progress)
        run = self._runs.find(run_id)
        if arguments.cancel:
            run.cancel()
            await run.finished.wait()
        return await wait(run, arguments.wait_ms, on_progress, put)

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

    def _checked(self, code: str) -> str:
        limit = self._settings.bridge.limits.script_bytes
        data = code.encode("utf-8", "replace")
        if len(data) > limit:
            advice = "Pass data as a local file or an artifact, not in the code."
            raise CannotRun(over_limit("The script's size", "script_bytes", limit, advice).message)
        if self._closing:
            raise CannotRun("The server is shutting down.")
        return data.decode()

    async def _execute(self, code: str, arguments: RunArguments, run: Run) -> None:
        executor = await asyncio.shield(self._executor_task())
        assert self._token, "an executor has a tenant"
        caller = Caller(await self._token.read(), self._settings.bridge.ceiling, run.ask)
        if self.needs_confirmation(arguments) and (
            problems := await self._audit_answer(code, "yes", run=run.id)
        ):
            raise CannotRun(f"The script did not run. {problems[0]}")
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

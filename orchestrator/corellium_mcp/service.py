"""The two tools for one person with one token, apart from MCP. The stdio server and the CLI both call this."""

import asyncio
import importlib
from functools import partial
from typing import TYPE_CHECKING, Self

from corellium_bridge._access import Caller
from corellium_bridge._questions import WHY_NOT, Answer
from corellium_bridge.artifacts import store_for
from corellium_mcp._calls import WHOLE_SCRIPT, Calls, approval_of
from corellium_mcp._parts import Parts
from corellium_mcp._token_file import CurrentToken
from corellium_mcp.database._sqlite import Sqlite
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
from corellium_mcp.tools import RunArguments

if TYPE_CHECKING:
    import httpx

NOT_CONFIRMED = f"The script did not run. {WHY_NOT['cannot ask']}"


class Service(Calls):
    """Cheap to make. The bridge, the sandboxes and the index load on first need, or after `warm_up`."""

    def __init__(
        self, settings: Settings, download_transport: "httpx.AsyncBaseTransport | None" = None
    ) -> None:
        self.artifacts = store_for(settings.tenant, settings.bridge)
        self._token = settings.tenant and CurrentToken(settings.tenant)
        self._database = Sqlite(settings.state_dir / "runs")
        # Who may read a run's artifacts may read its reply.
        records = Records(self._database, str(self.artifacts.audience)) if settings.tenant else None
        runs = Registry(settings.bridge.limits, settings.sandbox.levels[0], records)
        super().__init__(Parts(settings, download_transport), runs, settings.bridge.ceiling)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.interrupt()
        await self._runs.finished()
        await self._parts.aclose()
        await self._runs.aclose()
        await self._database.aclose()

    def interrupt(self) -> None:
        """The server is about to stop: end its runs, as interrupted and not as cancelled."""
        self._parts.closing = True
        self._runs.interrupt()

    def needs_confirmation(self, arguments: RunArguments) -> bool:
        return self._person_decides(arguments) == "confirm"

    async def resume(
        self,
        arguments: RunArguments,
        answered: tuple[str, str, Answer],
        on_progress: OnProgress | None = None,
        put: Put | None = None,
    ) -> RunReply:
        run_id, question_id, answer = answered
        if run_id not in self._runs:
            return await self.run(
                RunArguments(run_id=run_id, wait_ms=arguments.wait_ms), on_progress=on_progress
            )
        run = self._runs.find(run_id)
        run.desk.answer(question_id, answer)
        return await (wait if arguments.run_id else wait_as_owner)(run, arguments.wait_ms, on_progress, put)

    async def _start(
        self,
        code: str,
        arguments: RunArguments,
        confirmed: bool | Answer,
        on_progress: OnProgress | None,
        put: Put | None,
    ) -> RunReply:
        if (answer := self._answer_beforehand(arguments, confirmed, put)) not in (None, "yes"):
            return await self._turn_away(code, answer)
        run = self._runs.start(partial(self._execute, code, arguments), arguments.timeout_ms)
        return await wait_as_owner(run, arguments.wait_ms, on_progress, put)

    def _answer_beforehand(
        self, arguments: RunArguments, confirmed: bool | Answer, put: Put | None
    ) -> Answer | None:
        mode = self._person_decides(arguments)
        if mode == "confirm":
            return confirmed if isinstance(confirmed, str) else "yes" if confirmed else "cannot ask"
        return "cannot ask" if mode == "ask" and put is None else None

    async def _turn_away(self, code: str, answer: Answer) -> RunReply:
        reply = plain_reply(error=self._not_agreed(answer))
        fields = reply.fields | {"approvals": [{"question": WHOLE_SCRIPT, "answer": answer}]}
        return RunReply(with_warnings(fields, await self._audit_answer(code, answer)))

    async def _audit_answer(self, code: str, answer: Answer, **more: str) -> list[str]:
        """Gives a warning if it cannot be recorded."""
        token, path = await self._token.read() if self._token else "", self._parts.settings.bridge.audit_log

        def append() -> None:
            from corellium_bridge.audit import AuditLog
            from corellium_bridge.masking import Masker

            AuditLog(path).append("approval", more | approval_of(code, Masker(token).text(code), answer))

        try:
            async with self._parts.loading:
                await asyncio.to_thread(importlib.import_module, "corellium_bridge.audit")
            await asyncio.to_thread(append)
        except OSError as error:
            return [f"The person's answer could not be recorded in {path}: {error.strerror}."]
        return []

    async def _execute(self, code: str, arguments: RunArguments, run: Run) -> None:
        executor = await self._parts.executor()
        assert self._token, "an executor has a tenant"
        caller = Caller(await self._token.read(), self._ceiling, run.ask)
        if self.needs_confirmation(arguments) and (
            problems := await self._audit_answer(code, "yes", run=run.id)
        ):
            raise CannotRun(f"The script did not run. {problems[0]}")
        run.warnings += filter(None, [self._token.problem])
        await executor.execute(
            run, code, allow_destructive=arguments.allow_destructive, dry_run=arguments.dry_run, caller=caller
        )

"""The two tools for one request of one person, on whichever replica it reached."""

import asyncio
import contextlib
import hashlib
from collections.abc import Coroutine
from functools import partial
from typing import Any

import orjson

from corellium_bridge._access import Caller
from corellium_bridge._questions import AGREED, Answer
from corellium_bridge.masking import Masker
from corellium_mcp._calls import WHOLE_SCRIPT, Calls, approval_of
from corellium_mcp._team import Team
from corellium_mcp.accounts._person import Person
from corellium_mcp.confirmation import readable
from corellium_mcp.database._base import DatabaseError
from corellium_mcp.hosted._delivery import Delivery
from corellium_mcp.hosted._questions import Questions
from corellium_mcp.hosted._upkeep import Upkeep
from corellium_mcp.runs._asking import Put
from corellium_mcp.runs._errors import CannotRun
from corellium_mcp.runs._life import Run
from corellium_mcp.runs._repeats import Attempt
from corellium_mcp.runs._waiting import OnProgress
from corellium_mcp.runs._wording import STARTED_NOTHING, with_warnings
from corellium_mcp.runs.reply import RunReply, plain_reply
from corellium_mcp.telemetry._runs import observed_run
from corellium_mcp.tools import RunArguments

_RETRY_SECONDS = 1
_REPEATED = (
    "The script was not run again: an equal call had started this run and got no reply. "
    "To run it once more, send it again."
)


class PersonalCalls(Calls):
    def __init__(self, team: Team, upkeep: Upkeep, person: Person, delivery: Delivery) -> None:
        super().__init__(team.parts, team.runs_of(person), person.group.ceiling)
        self._team = team
        self._upkeep = upkeep
        self._person = person
        self._delivery = delivery
        self._questions = Questions(team, person)
        self._warnings: list[str] = []

    def needs_confirmation(self, arguments: RunArguments) -> bool:
        """The run itself asks, so that any replica, or the page, can take the answer."""
        return False

    async def resume(
        self,
        arguments: RunArguments,
        answered: tuple[str, str, Answer],
        on_progress: OnProgress | None = None,
        put: Put | None = None,
    ) -> RunReply:
        run_id = answered[0]
        try:
            await self._runs.recorded(run_id)
            is_answered = await self._questions.take(*answered)
            waiting = RunArguments(run_id=run_id, wait_ms=arguments.wait_ms if is_answered else 0)
            if arguments.run_id:
                return await self._rejoin(waiting, on_progress, put)
            attempt = self._attempt(arguments)
            return await self._own(attempt, self._take_over(attempt, run_id), waiting, on_progress, put)
        except CannotRun as error:
            return plain_reply(error=str(error))

    async def _start(
        self,
        code: str,
        arguments: RunArguments,
        confirmed: bool | Answer,
        on_progress: OnProgress | None,
        put: Put | None,
    ) -> RunReply:
        if self._person_decides(arguments):
            self._questions.require_a_way(put)
        attempt = self._attempt(arguments)
        return await self._own(
            attempt, self._join_or_launch(attempt, code, arguments), arguments, on_progress, put
        )

    async def _rejoin(
        self, arguments: RunArguments, on_progress: OnProgress | None, put: Put | None
    ) -> RunReply:
        reply = await super()._rejoin(arguments, on_progress, partial(self._questions.put, put))
        return RunReply(with_warnings(self._questions.with_link(reply.fields), self._warnings), reply.images)

    def _attempt(self, arguments: RunArguments) -> Attempt:
        code = str(arguments.code).encode("utf-8", "replace")
        flags = [self._person.id, self._person.client, arguments.allow_destructive, arguments.dry_run]
        fingerprint = hashlib.sha256(orjson.dumps(flags) + code).hexdigest()
        return Attempt(self._team.records_of(self._person), fingerprint, arguments.wait_ms / 1000)

    async def _own(
        self,
        attempt: Attempt,
        find_run: Coroutine[Any, Any, str],
        arguments: RunArguments,
        on_progress: OnProgress | None,
        put: Put | None,
    ) -> RunReply:
        """Wait as the call whose end decides the run's. A claim that has begun is seen through, whatever happens."""
        finding = self._upkeep.spawn(find_run)
        self._upkeep.spawn(self._settle(attempt, finding))
        try:
            waiting = RunArguments(run_id=await asyncio.shield(finding), wait_ms=arguments.wait_ms)
            reply = await self._rejoin(waiting, on_progress, put)
        except asyncio.CancelledError:
            self._delivery.close("cancelled")
            raise
        except Exception:
            self._delivery.expected = "unfinished"
            raise
        self._delivery.expected = "delivered"
        return reply

    async def _settle(self, attempt: Attempt, finding: asyncio.Task[str]) -> None:
        try:
            run_id, fate = await finding, await self._delivery.fate
        except CannotRun:
            return
        while fate != "unfinished":
            try:
                if fate == "cancelled":
                    await self._team.cancel(self._person, run_id)
                await attempt.settle(run_id, delivered=fate != "broken")
                return
            except DatabaseError:
                # Nothing could tell the run to hold its writes, nor that a repeat had come.
                if fate == "broken" and run_id in self._runs:
                    self._runs.find(run_id).cancel()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _take_over(self, attempt: Attempt, run_id: str) -> str:
        with contextlib.suppress(DatabaseError):
            await attempt.take_over(run_id)
        return run_id

    async def _join_or_launch(self, attempt: Attempt, code: str, arguments: RunArguments) -> str:
        with self._runs.draft(arguments.timeout_ms) as run:
            assert run.record is not None
            token = await self._team.token_of(self._person)
            run.record.client, run.record.script = self._person.client, Masker(token).text(code)
            try:
                if (run_id := await attempt.claim(run.record.update())) != run.id:
                    self._warnings.append(_REPEATED)
                    return run_id
            except DatabaseError as error:
                # The claim may have been stored all the same, so the run must be seen to its end.
                run.stop("failed", f"{STARTED_NOTHING} {error}")
            observed = observed_run(self._upkeep.metrics, run, self._person)
            self._runs.launch(run, partial(self._execute, code, arguments, token), observed)
        return run.id

    async def _execute(self, code: str, arguments: RunArguments, token: str, run: Run) -> None:
        team, person = self._team, self._person
        if self._person_decides(arguments) == "confirm":
            await self._confirm(code, Masker(token).text(code), run)
        advice = (
            f"If every call fails so, the token is wrong or was replaced. {team.where_tokens_go(person)} "
            "Otherwise its user lacks this permission or licence."
        )
        caller = Caller(
            token,
            self._ceiling,
            run.ask,
            person.names,
            store=team.storage.store_of(person),
            token_advice=advice,
        )
        await (await self._parts.executor()).execute(
            run,
            code,
            allow_destructive=arguments.allow_destructive,
            dry_run=arguments.dry_run,
            caller=caller,
            turn=self._runs.sandbox_turn,
        )

    async def _confirm(self, code: str, masked: str, run: Run) -> None:
        answer: Answer = "unanswered"
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._parts.settings.bridge.limits.ask_seconds):
                answer = await run.ask(f"{WHOLE_SCRIPT} It may delete data.\n\n{readable(masked)}")
        try:
            await self._team.note(self._person, "approval", run=run.id, **approval_of(code, masked, answer))
        except OSError as error:
            raise CannotRun(
                f"The script did not run, because the answer cannot be recorded: {error}"
            ) from None
        if answer not in AGREED:
            raise CannotRun(self._not_agreed(answer))

"""What the two tools do for one person, whether that person has the server alone or shares it."""

import asyncio
import hashlib
from abc import ABC, abstractmethod

from corellium_bridge._questions import WHY_NOT, Answer
from corellium_bridge.config import Ceiling
from corellium_bridge.errors import over_limit
from corellium_mcp._parts import Parts
from corellium_mcp.runs._asking import Put, Question
from corellium_mcp.runs._errors import CannotRun
from corellium_mcp.runs._waiting import OnProgress, wait
from corellium_mcp.runs._wording import STARTED_NOTHING, Fields, with_warnings
from corellium_mcp.runs.registry import Registry
from corellium_mcp.runs.reply import RunReply, plain_reply
from corellium_mcp.tools import Detail, Kind, RunArguments

WHOLE_SCRIPT = "Run this script with allow_destructive?"
_RECORD_POLL_SECONDS = 0.5
_CANCEL_SECONDS = 5
_CANCEL_UNHEARD = (
    "Another server has this run, and has not answered. The run ends when that server is resumed."
)


class Calls(ABC):
    def __init__(self, parts: Parts, runs: Registry, ceiling: Ceiling) -> None:
        self._parts = parts
        self._runs = runs
        self._ceiling = ceiling

    def warm_up(self) -> None:
        self._parts.warm_up()

    async def search(
        self, query: str, detail: Detail = "summary", kind: Kind | None = None, limit: int | None = None
    ) -> str:
        return await (await self._parts.search()).answer(query, detail, kind, limit)

    @abstractmethod
    def needs_confirmation(self, arguments: RunArguments) -> bool:
        """Whether the caller must show the person the script first, and pass on the answer as `confirmed`."""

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
            return await self._start(self._checked(arguments.code), arguments, confirmed, on_progress, put)
        except CannotRun as error:
            return plain_reply(error=str(error))

    @abstractmethod
    async def resume(
        self,
        arguments: RunArguments,
        answered: tuple[str, str, Answer],
        on_progress: OnProgress | None = None,
        put: Put | None = None,
    ) -> RunReply:
        """A call that is made again with a run's id, its question's and the answer. It never starts a script."""

    @abstractmethod
    async def _start(
        self,
        code: str,
        arguments: RunArguments,
        confirmed: bool | Answer,
        on_progress: OnProgress | None,
        put: Put | None,
    ) -> RunReply:
        """Raises CannotRun."""

    def _person_decides(self, arguments: RunArguments) -> str | None:
        """The mode, if it gives a person a say in this call."""
        ceiling = self._ceiling
        starts = (
            arguments.code and arguments.allow_destructive and not (arguments.dry_run or arguments.run_id)
        )
        has_say = starts and ceiling.destructive in ("ask", "confirm") and not ceiling.read_only
        return ceiling.destructive if has_say else None

    def _not_agreed(self, answer: Answer) -> str:
        return (
            f"The script did not run (CORELLIUM_DESTRUCTIVE={self._ceiling.destructive}). {WHY_NOT[answer]}"
        )

    async def _rejoin(
        self, arguments: RunArguments, on_progress: OnProgress | None, put: Put | None
    ) -> RunReply:
        """Any `code` beside a `run_id` is ignored, so that a script never runs twice."""
        if (run_id := str(arguments.run_id)) not in self._runs:
            return await self._follow_record(run_id, arguments, on_progress, put)
        run = self._runs.find(run_id)
        if arguments.cancel:
            run.cancel()
            await run.finished.wait()
        return await wait(run, arguments.wait_ms, on_progress, put)

    async def _follow_record(
        self, run_id: str, arguments: RunArguments, on_progress: OnProgress | None, put: Put | None
    ) -> RunReply:
        """A run of an earlier server, or of another that shares the records."""
        now = asyncio.get_running_loop().time
        began, seconds = now(), max(arguments.wait_ms / 1000, _CANCEL_SECONDS if arguments.cancel else 0)
        stored = await self._runs.recorded(run_id, cancel=arguments.cancel)
        warnings: list[str] = []
        while stored.fields["status"] == "running" and (left := began + seconds - now()) > 0:
            if put and (asked := stored.question) and not (asked.on_page or arguments.cancel or warnings):
                try:
                    await put(Question(run_id, asked.text, asked.id))
                except TimeoutError:
                    break
            await asyncio.sleep(min(left, _RECORD_POLL_SECONDS))
            if on_progress:
                await on_progress(round(now() - began, 2), stored.fields["progress"])
            try:
                stored, warnings = await self._runs.recorded(run_id), []
            except CannotRun as error:
                warnings = [f"This is how the run stood when it was last seen. {error}"]
        if arguments.cancel and stored.fields["status"] == "running":
            warnings.append(_CANCEL_UNHEARD)
        return RunReply(with_warnings(stored.fields, warnings))

    def _checked(self, code: str) -> str:
        limit = self._parts.settings.bridge.limits.script_bytes
        data = code.encode("utf-8", "replace")
        if len(data) > limit:
            advice = "Pass data as a local file or an artifact, not in the code."
            raise CannotRun(over_limit("The script's size", "script_bytes", limit, advice).message)
        if self._parts.closing:
            raise CannotRun(f"The server is shutting down. {STARTED_NOTHING}")
        return data.decode()


def approval_of(code: str, masked: str, answer: Answer) -> Fields:
    """The audit record of an answer about a whole script, which no bridge has seen."""
    digest = hashlib.sha256(code.encode()).hexdigest()
    return {"script_sha256": digest, "script": masked, "question": WHOLE_SCRIPT, "answer": answer}

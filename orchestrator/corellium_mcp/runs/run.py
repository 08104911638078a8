"""The state of one run."""

import asyncio
import secrets
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

from corellium_mcp.runs.reply import RunReply, fit_reply
from corellium_mcp.settings.model import Level

if TYPE_CHECKING:
    from corellium_bridge.conversation import Conversation, Ending
    from corellium_bridge.session import Session

Status = Literal["running", "done", "failed", "timeout", "cancelled"]

START_ALLOWANCE_SECONDS = 30
PARTIAL_PLAN = "The plan stops where the script needed the result of a write that was only planned."


class Run:
    def __init__(self, level: Level, timeout_ms: float) -> None:
        self.id = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
        self.status: Status = "running"
        self.finished = asyncio.Event()
        self.stage = "Starting"
        self.interruption: asyncio.Timeout | None = None
        self._began = time.monotonic()
        self._level = level
        self._result: Any = None
        self._error: str | None = None
        self._partial = False
        self._live: tuple[Session, Conversation] | None = None
        self._final: RunReply | None = None
        self._timeout_ms = timeout_ms
        self._seconds_left = timeout_ms / 1000
        self._timer = asyncio.get_running_loop().call_later(self._seconds_left, self._expire)

    @property
    def progress(self) -> str:
        if self._live is None:
            return self.stage
        session, conversation = self._live
        latest = conversation.progress or (conversation.logs[-1] if conversation.logs else "Running")
        return session.masker.text(latest[:4000])[:200]

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def await_sandbox(self) -> None:
        """A cold start is not the script's time, or a short timeout_ms would end it before its first line."""
        self.stage = "Starting a sandbox"
        self._seconds_left -= self.seconds
        self._expire_in(self._seconds_left + START_ALLOWANCE_SECONDS)

    def attach(self, level: Level, session: "Session", conversation: "Conversation") -> None:
        self._level, self._live = level, (session, conversation)
        self._expire_in(self._seconds_left)

    def cancel(self) -> None:
        self._interrupt("cancelled", "The run was cancelled. `changes` lists the writes that it had sent.")

    def ended(self, ending: "Ending", exit_reason: str | None) -> None:
        if self.status == "running":
            self._result, self._partial = ending.result, ending.partial
            error = exit_reason or ending.error
            self.stop("done" if error is None else "failed", error)

    def stop(self, status: Status, error: str | None) -> None:
        """The first outcome stands. The grant is revoked before this returns."""
        if self.status == "running":
            self.status, self._error = status, error
            self._timer.cancel()
            if self._live is not None:
                self._live[1].stop()

    async def finish(self, grace_seconds: float) -> None:
        """Fix the reply, and let go of all that it doesn't show."""
        try:
            if self._live is not None:
                await self._live[0].settle(grace_seconds)
        finally:
            self._final = self.reply()
            self._live, self._result = None, None
            self.finished.set()

    def drop_images(self) -> None:
        if self._final is not None and self._final.images:
            self._final = RunReply(self._final.fields)

    def reply(self) -> RunReply:
        if self._final is not None:
            return self._final
        fields: dict[str, Any] = {
            "ok": self.status == "done",
            "status": self.status,
            "result": self._result,
            **({} if self._error is None else {"error": self._error}),
            "logs": [],
            "artifacts": [],
            "changes": [],
            "blocked": [],
            "truncated": False,
            "run_id": self.id,
            "sandbox": self._level,
        }
        if self.status == "running":
            fields["progress"] = self.progress
            fields["next"] = (
                "Call corellium_run with this run_id to go on waiting, and with cancel to end it."
            )
        if self._live is None:
            return RunReply(fit_reply(fields, None))
        session, conversation = self._live
        shown = () if self.status == "running" else tuple(conversation.artifact_calls.shown)
        fields |= self._recorded(session, conversation.logs)
        if shown:
            fields["images"] = [image.facts for image in shown]
        fields = session.masker.value(fields)
        return RunReply(fit_reply(fields, None if self.status == "running" else session.artifacts), shown)

    def _expire_in(self, seconds: float) -> None:
        self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, self._expire)

    def _expire(self) -> None:
        self._interrupt(
            "timeout",
            f"The run passed its time limit (timeout_ms={self._timeout_ms:.0f}) and was stopped. `changes` lists the "
            f"writes that it had sent: go on from there, with a longer limit if need be. Last seen: {self.progress}",
        )

    def _interrupt(self, status: Status, error: str) -> None:
        self.stop(status, error)
        if self.interruption is not None and not self.interruption.expired():
            self.interruption.reschedule(0)

    def _recorded(self, session: "Session", logs: list[str]) -> dict[str, Any]:
        ledger = session.ledger
        fields: dict[str, Any] = {
            "logs": list(logs),
            "artifacts": [artifact.to_json() for artifact in session.artifacts.made],
            # The ledger's own entries, so that an answer which comes after the run's end still shows.
            "changes": list(ledger.changes),
            "blocked": ledger.blocked,
        }
        if session.grant.dry_run:
            fields |= {"planned": list(ledger.planned), "partial": self._partial}
        if self._partial:
            fields["note"] = PARTIAL_PLAN
        if self.status != "running" and ledger.left_running:
            fields["left_running"] = ledger.left_running
        return fields

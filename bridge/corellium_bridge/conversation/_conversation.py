"""The protocol with one script: takes its messages, answers its calls, and keeps what it said."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from corellium_bridge._outcome import read_result
from corellium_bridge.calls._messages import ApiCall, Request, checked
from corellium_bridge.channel._channel import MessageChannel
from corellium_bridge.channel._frames import ProtocolError
from corellium_bridge.conversation._artifact_calls import ArtifactCalls
from corellium_bridge.errors import CallError, over_limit
from corellium_bridge.replies import Reply
from corellium_bridge.session import Session

# What a line costs beyond its text, so that empty lines count too.
LOG_LINE_BYTES = 64
FRAMES_IN_FLIGHT = 4
LARGE_ANSWERS = ("artifacts.read", "artifacts.list", "artifacts.parse")
LARGE_ANSWERS_AT_ONCE = 4


@dataclass(frozen=True)
class Ending:
    result: Any = None
    error: str | None = None
    partial: bool = False
    vanished: bool = False
    """The sandbox went away without a word. It knows why better than the bridge does."""


class Conversation:
    def __init__(self, session: Session, on_end: Callable[[Ending], None], *, parse: bool = True) -> None:
        """Without `parse`, an ending's result is the JSON as it came, to be parsed off the event loop."""
        self.logs: list[str] = []
        self.progress = ""
        self.artifact_calls = ArtifactCalls(session, self._warn_once)
        self._session = session
        self._limits = session.limits
        self._on_end = on_end
        self._parse = parse
        self._ended = False
        self._log_bytes = 0
        self._warned: set[str] = set()
        self._calls: set[asyncio.Task[None]] = set()
        self._held_bytes = 0
        self._room = asyncio.Event()
        self._large_answers = asyncio.Semaphore(LARGE_ANSWERS_AT_ONCE)

    async def start(self, channel: MessageChannel) -> None:
        self._channel = channel
        channel.bind(self, lambda: self._end(Ending(error=channel.fault, vanished=channel.fault is None)))
        grant = self._session.grant
        await channel.send(
            {
                "op": "run",
                "code": grant.script,
                "dryRun": grant.dry_run,
                "shared": self._session.bridge.settings.inputs.shared,
                "maxFrameBytes": self._limits.json_bytes,
                "maxLogBytes": self._limits.log_bytes,
                "api": self._session.bridge.members,
            },
            self._session.bridge.aliases,
        )

    def stop(self) -> None:
        self._ended = True
        self._session.revoke()
        self.artifact_calls.discard_drafts()
        self.artifact_calls.parsers.close()
        self._room.set()

    async def receive(self, header: dict[str, Any], payload: bytes, size: int) -> None:
        if self._ended:
            return
        match header:
            case {"id": int(), "op": str()}:
                await self._take_call(header, payload, size)
            case {"op": "log", "text": str(text)}:
                self._log(text)
                self.progress = ""  # The line is newer than the last wait.
            case {"op": "progress", "text": str(text)}:
                self.progress = text[:300]
            case {"op": "done"}:
                self._end(self._ending(header, payload))
            case _:
                raise ProtocolError("a message is of no known kind")

    def _end(self, ending: Ending) -> None:
        if not self._ended:
            self.stop()
            self._on_end(ending)

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._log(f"[warn] {text}")

    def _log(self, text: str) -> None:
        room = self._limits.log_bytes - self._log_bytes
        self.logs.append(text[: max(room, 0)])
        self._log_bytes += len(text.encode()) + LOG_LINE_BYTES
        if self._log_bytes > self._limits.log_bytes:
            advice = "Log less, or keep the data with artifacts.save()."
            self._end(
                Ending(
                    error=over_limit("The log volume", "log_bytes", self._limits.log_bytes, advice).message
                )
            )

    def _ending(self, header: dict[str, Any], payload: bytes) -> Ending:
        if header.get("error") is not None:
            return Ending(error=str(header["error"]) or "The script failed without a message.")
        try:
            result = read_result(payload, self._limits.json_depth) if self._parse else payload
        except ValueError as error:
            return Ending(error=str(error))
        return Ending(result, partial=self._session.grant.dry_run and header.get("partial") is True)

    async def _take_call(self, header: dict[str, Any], payload: bytes, size: int) -> None:
        self._held_bytes += size
        task = asyncio.create_task(self._answer(header, payload, size - len(payload)))
        self._calls.add(task)

        def release(_: object) -> None:
            self._calls.discard(task)
            self._held_bytes -= size
            self._room.set()

        task.add_done_callback(release)
        # One new call a turn of the loop, so that a burst leaves room for other runs and for searches.
        await asyncio.sleep(0)
        # Further calls wait in the socket, in the sandbox's memory and not in ours.
        while not self._ended and (
            len(self._calls) >= self._limits.concurrent_calls
            or self._held_bytes >= FRAMES_IN_FLIGHT * self._limits.json_bytes
        ):
            self._room.clear()
            await self._room.wait()

    async def _answer(self, header: dict[str, Any], payload: bytes, header_bytes: int) -> None:
        async def deliver(reply: Reply) -> None:
            await self._channel.send(
                {"id": header["id"], "type": reply.type, "value": reply.value}, reply.data
            )

        if self._ended:
            return
        try:
            if header["op"] in self.artifact_calls.handlers:
                async with self._large_answers if header["op"] in LARGE_ANSWERS else contextlib.nullcontext():
                    await deliver(await self.artifact_calls.call(header, payload))
            else:
                await self._session.request(
                    await self._request_in(header), payload, deliver, size=header_bytes
                )
        except CallError as error:
            if spent := self._session.over_budget:
                self._end(Ending(error=spent.message))
            await self._channel.send({"id": header["id"], "error": self._described(error)})

    async def _request_in(self, header: dict[str, Any]) -> Request | ApiCall:
        try:
            if header["op"] not in ("api", "request"):
                raise CallError(f"The bridge has no call named {header['op'][:80]!r}.")
            return checked(ApiCall, header) if header["op"] == "api" else checked(Request, header)
        except CallError:
            # Counted and recorded like any other.
            async with self._session.entered(header["op"][:80]):
                raise

    def _described(self, error: CallError) -> Any:
        fields = {
            "kind": error.kind,
            "status": error.status,
            "operation": error.operation,
            "body": error.body,
        }
        return self._session.masker.value({"message": error.message, **fields})

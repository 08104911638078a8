"""DESTRUCTIVE=ask: holds one run's gated calls, and puts those that wait together to the person as one question."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import orjson

from corellium_bridge._questions import AGREED, WHY_NOT, Answer, Ask
from corellium_bridge.calls._resolve import Call
from corellium_bridge.errors import CallError
from corellium_bridge.masking import Masker
from corellium_bridge.policy._acts import Describer, question_about
from corellium_bridge.policy._verdict import Verdict
from corellium_bridge.upstream import Upstream

# Calls under Promise.all arrive one by one. A pause this long ends their batch.
_GATHER_SECONDS = 0.1


@dataclass(eq=False)
class _Held:
    number: int
    call: Call
    verdict: Verdict
    displaced: str
    answer: asyncio.Future[Answer]

    @property
    def operation(self) -> tuple[str, ...]:
        """A yes to changing devices' ports is none to deleting them, though one route does both."""
        return self.call.operation.key, *self.verdict.acts

    @property
    def request(self) -> bytes:
        return orjson.dumps([self.call.operation.method, self.call.path, self.call.query, self.call.body])


class Approvals:
    def __init__(
        self,
        ask: Ask | None,
        upstream: Upstream,
        masker: Masker,
        seconds: float,
        record: Callable[[str, Answer, list[int]], None],
    ) -> None:
        """`record` takes each question, its answer, and the numbers of its calls."""
        self._ask = ask
        self._describer = partial(Describer, upstream, masker)
        self._seconds = seconds
        self._record = record
        self._held: list[_Held] = []
        self._asking: asyncio.Task[None] | None = None
        self._allowed: set[tuple[str, ...]] = set()
        self._declined: set[bytes] = set()
        self._nobody: Answer | None = None

    async def clear(self, number: int, call: Call, verdict: Verdict, displaced: str) -> str:
        """Return, with the reason, once a person has agreed. Raises CallError."""
        held = _Held(number, call, verdict, displaced, asyncio.get_running_loop().create_future())
        if (answer := self._earlier_answer(held)) is None:
            self._held.append(held)
            self._asking = self._asking or asyncio.create_task(self._ask_while_held())
            answer = await held.answer
        if answer not in AGREED:
            raise CallError(f"{call.operation.key} was not sent. {WHY_NOT[answer]}", kind="refused")
        return f"The person said {answer}."

    def withdraw(self) -> None:
        """The run has ended."""
        if self._asking is not None:
            self._asking.cancel()

    def _earlier_answer(self, held: _Held) -> Answer | None:
        """A script cannot wear the person down, nor go on asking an empty room."""
        if held.request in self._declined:
            return "no"
        return "yes to the rest" if held.operation in self._allowed else self._nobody

    async def _ask_while_held(self) -> None:
        try:
            while self._held:
                count = 0
                while count < (count := len(self._held)):
                    await asyncio.sleep(_GATHER_SECONDS)
                await self._put(batch := list(self._held))
                for held in self._held[len(batch) :]:
                    if (answer := self._earlier_answer(held)) and not held.answer.done():
                        held.answer.set_result(answer)
                self._held = [held for held in self._held if not held.answer.done()]
        except Exception as bug:
            for held in self._held:
                if not held.answer.done():
                    held.answer.set_exception(bug)
            self._held.clear()
        finally:
            self._asking = None

    async def _put(self, batch: list[_Held]) -> None:
        describe = self._describer().describe
        acts = await asyncio.gather(
            *(describe(each.call, each.verdict.acts, each.displaced) for each in batch)
        )
        question = question_about(acts)
        answer: Answer = "unanswered"
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._seconds):
                    answer = await self._ask(question) if self._ask else "cannot ask"
        finally:
            self._record(question, answer, [held.number for held in batch])
        if answer == "yes to the rest":
            self._allowed.update(held.operation for held in batch)
        elif answer == "no":
            self._declined.update(held.request for held in batch)
        elif answer != "yes":
            self._nobody = answer
        for held in batch:
            if not held.answer.done():
                held.answer.set_result(answer)

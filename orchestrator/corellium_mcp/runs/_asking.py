"""A run's question to the person, from the bridge that asks to whichever call is waiting on the run."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from corellium_bridge._questions import Answer


@dataclass(eq=False)
class Question:
    run_id: str
    text: str
    id: str = field(default_factory=secrets.token_urlsafe)
    """Never in a reply, so that only the client that was asked can answer."""
    answer: asyncio.Future[Answer] = field(default_factory=lambda: asyncio.get_running_loop().create_future())
    on_page: bool = False
    """The person has been sent to the service's page, and no client is asked."""

    @property
    def first_line(self) -> str:
        return self.text.partition("\n")[0]

    def close(self, answer: Answer) -> None:
        if not self.answer.done():
            self.answer.set_result(answer)


Put = Callable[[Question], Awaitable[Answer]]
"""Shows a question to the person. If it raises, the question stays open. TimeoutError ends just the wait."""


class Desk:
    """Holds one question at a time, and lets one caller at a time show it."""

    def __init__(self) -> None:
        self.question: Question | None = None
        self.news = asyncio.Event()
        """Wakes the run's callers when there may be a question to show, or the run has finished."""
        self._shown: Question | None = None

    @property
    def unshown(self) -> Question | None:
        question = self.question
        is_due = question and question is not self._shown and not (question.answer.done() or question.on_page)
        return question if is_due else None

    def ring(self) -> None:
        self.news.set()
        self.news.clear()

    async def wait_for_answer(self, question: Question) -> Answer:
        self.question = question
        self.ring()
        try:
            return await question.answer
        finally:
            self.question = None

    def answer(self, question_id: str, answer: Answer | None) -> None:
        """An answer counts once, and only for the question that was shown. None leaves it to the page."""
        if self.question and secrets.compare_digest(self.question.id.encode(), question_id.encode()):
            if answer is None:
                self.question.on_page = True
            else:
                self.question.close(answer)

    async def show(self, question: Question, put: Put) -> None:
        """A question that expires, or whose run ends, is taken off the screen."""
        self._shown, showing = question, asyncio.ensure_future(put(question))
        try:
            await asyncio.wait([showing, question.answer], return_when=asyncio.FIRST_COMPLETED)
            if showing.done():
                question.close(showing.result())
        finally:
            showing.cancel()
            if self._shown is question:
                self._shown = None
            self.ring()

"""Where a run's question goes: to the person's client if it can ask, and otherwise to the run's page."""

import asyncio

from corellium_bridge._questions import AGREED, Answer
from corellium_mcp._team import Team
from corellium_mcp.accounts._person import Person
from corellium_mcp.database._base import DatabaseError
from corellium_mcp.runs._asking import Put, Question
from corellium_mcp.runs._errors import CannotRun
from corellium_mcp.runs._wording import WAITING_FOR_ANSWER, Fields


class Questions:
    """Every answer goes through the database, where the first stands."""

    def __init__(self, team: Team, person: Person) -> None:
        self._team = team
        self._person = person
        self._runs = team.runs_of(person)
        self._has_pages = team.settings.team.has_pages
        self._trusts_client = person.group.approvals == "client"

    def require_a_way(self, put: Put | None) -> None:
        if not self._has_pages and not (put and self._trusts_client):
            raise CannotRun(
                "The script did not run. It needs a person to agree: this client cannot ask, and the service has "
                "no pages. Use a client that can, or have the operator set CORELLIUM_OIDC_CLIENT_ID."
            )

    async def put(self, through_client: Put | None, question: Question) -> Answer:
        """Raises TimeoutError when the question is left to the page, so that the call returns with the link."""
        run = self._runs.find(question.run_id) if question.run_id in self._runs else None
        if run and run.record:
            await run.record.save()
        answer = await through_client(question) if through_client and self._trusts_client else "cannot ask"
        if not await self.take(question.run_id, question.id, answer):
            raise TimeoutError
        # The page may have been first.
        return await asyncio.shield(question.answer) if run else answer

    async def take(self, run_id: str, question_id: str, answer: Answer) -> bool:
        """False if the client's word leaves the question open. Raises CannotRun."""
        answer = answer if self._trusts_client else "cannot ask"
        try:
            if answer in (*AGREED, "no") or not self._has_pages:
                await self._team.answer(self._person, run_id, question_id, answer, via="client")
                return True
            if question_id.isascii() and question_id.isprintable():
                await self._team.records_of(self._person).leave_to_page(run_id, question_id)
        except DatabaseError as error:
            raise CannotRun(
                f"Run {run_id} is still waiting for an answer, and none can be taken now. {error} "
                "Then call with that run_id, and not with the code."
            ) from None
        if run_id in self._runs:
            self._runs.find(run_id).desk.answer(question_id, None)
        return False

    def with_link(self, fields: Fields) -> Fields:
        if not (self._has_pages and fields.get("progress", "").startswith(WAITING_FOR_ANSWER)):
            return fields
        link = f"{self._team.settings.team.public_url}/runs/{fields['run_id']}"
        return fields | {"next": f"Give the person this link, to approve or refuse: {link} {fields['next']}"}

"""What the shared service's MCP endpoint and its pages have in common."""

import asyncio
import contextlib
import logging
from dataclasses import replace
from typing import Any, Self

import httpx

from corellium_bridge._questions import Answer
from corellium_bridge.audit import AuditLog
from corellium_bridge.audit._queue import AuditQueue
from corellium_bridge.errors import CallError
from corellium_bridge.upstream import Upstream
from corellium_mcp._parts import Parts
from corellium_mcp.accounts._people import People
from corellium_mcp.accounts._person import Person
from corellium_mcp.accounts._tokens import Tokens
from corellium_mcp.database._base import DatabaseError
from corellium_mcp.database._opening import open_database
from corellium_mcp.runs._errors import CannotRun
from corellium_mcp.runs._records import Records
from corellium_mcp.runs._slots import Slots
from corellium_mcp.runs._wording import STARTED_NOTHING
from corellium_mcp.runs.registry import Registry
from corellium_mcp.settings.model import Settings
from corellium_mcp.settings.paths import read_token_file
from corellium_mcp.settings.values import BadValue, parse_token
from corellium_mcp.sso._provider import Provider
from corellium_mcp.storage._audit import DatabaseChain
from corellium_mcp.storage._storage import Storage

logger = logging.getLogger(__name__)

_TOKEN_CHECK_SECONDS = 15
_LAST_RECORDS_SECONDS = 10


class TokenRefused(Exception):
    """It was not stored. The message is for the person, and never holds the token."""


class Team:
    def __init__(
        self,
        settings: Settings,
        download_transport: httpx.AsyncBaseTransport | None = None,
        *,
        demo: bool = False,
    ) -> None:
        """For settings that have no `startup_problems`. Connects to nothing yet."""
        assert settings.tenant is not None
        self.settings = settings
        self.is_demo = demo
        self._tenant = settings.tenant
        self.database = open_database(settings)
        self.people = People(settings.team, settings.bridge.ceiling)
        self.tokens = Tokens(self.database, settings.team, self._tenant.identity or self._tenant.origin)
        self.storage = Storage(settings, self.database, self.note, self._find_token)
        self.provider = Provider(settings.team) if settings.team.issuer else None
        self.chain = DatabaseChain(self.database) if settings.team.database_url else None
        self.parts = Parts(settings, download_transport, self.chain)
        limits = settings.bridge.limits
        self.slots = Slots(
            limits.concurrent_runs, min(limits.person_runs, max(1, limits.concurrent_runs // 2))
        )
        self.registries: dict[str, Registry] = {}
        self._log = AuditLog(settings.bridge.audit_log)

    async def __aenter__(self) -> Self:
        self.storage.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.interrupt()
        await self.parts.aclose()
        await asyncio.gather(*(runs.aclose() for runs in self.registries.values()))
        if self.chain:
            await self.chain.aclose(_LAST_RECORDS_SECONDS)
        if self.provider:
            await self.provider.aclose()
        await self.storage.aclose()
        await self.database.aclose()

    async def interrupt(self) -> None:
        self.parts.closing = True
        for runs in self.registries.values():
            runs.interrupt()
        await asyncio.gather(*(runs.finished() for runs in self.registries.values()))

    def records_of(self, person: Person) -> Records:
        return Records(self.database, person.id, shared=True)

    def runs_of(self, person: Person) -> Registry:
        """Those of this replica."""
        if person.id not in self.registries:
            limits, level = self.settings.bridge.limits, self.settings.sandbox.levels[0]
            self.registries[person.id] = Registry(limits, level, self.records_of(person), self.slots)
        return self.registries[person.id]

    async def note(self, person: Person, event: str, **fields: Any) -> None:
        """One audit record. Raises OSError."""
        queue = self.chain.queue() if self.chain else AuditQueue(self._log)
        try:
            await queue.commit(event, person.names | fields)
        finally:
            await queue.aclose(0)

    async def answer(
        self, person: Person, run_id: str, question_id: str, answer: Answer, *, via: str = "page"
    ) -> bool:
        """False if that question is not open. Raises DatabaseError."""
        records = self.records_of(person)
        stored = await records.load(run_id)
        if not (stored and stored.question and stored.question.id == question_id):
            return False
        await self._note_first(
            person, "answered", run=run_id, question=stored.question.text, answer=answer, via=via
        )
        if (counts := await records.answer(run_id, question_id, answer)) and run_id in self.runs_of(person):
            self.runs_of(person).find(run_id).desk.answer(question_id, answer)
        return counts

    async def cancel(self, person: Person, run_id: str) -> None:
        """Raises DatabaseError."""
        if run_id in (runs := self.runs_of(person)):
            (run := runs.find(run_id)).cancel()
            await run.finished.wait()
        elif await (records := self.records_of(person)).load(run_id):
            await records.ask_to_cancel(run_id)

    async def enrol(self, person: Person, token: str) -> None:
        """Raises TokenRefused and DatabaseError."""
        try:
            token = parse_token(token)
        except BadValue as error:
            raise TokenRefused(f"What you entered {error}") from None
        await self._try_out(token)
        await self._note_first(person, "token", action="entered")
        await self.tokens.put(person.id, token)

    async def remove_token(self, person: Person) -> None:
        """Raises DatabaseError."""
        await self._note_first(person, "token", action="removed")
        await self.tokens.remove(person.id)

    async def token_of(self, person: Person) -> str:
        """Raises CannotRun."""
        try:
            token = await self._find_token(person)
        except DatabaseError as error:
            raise CannotRun(f"{STARTED_NOTHING} {error}") from None
        if token is None:
            raise CannotRun(
                "The script did not run: the service has no Corellium token that it can use for this person. "
                + self.where_tokens_go(person)
            )
        return token

    def where_tokens_go(self, person: Person) -> str:
        team = self.settings.team
        if person.group.token_file is not None:
            return "The operator must put a current one in the group's token_file."
        if not team.has_pages:
            return "The operator must give your group a token_file, or set CORELLIUM_OIDC_CLIENT_ID for the pages."
        link = f"{team.public_url}/token?for={person.id[:12]}"
        return f"The person enters it at {link} in their browser. Never ask them for the token itself."

    async def _find_token(self, person: Person) -> str | None:
        if (file := person.group.token_file) is not None:
            try:
                return await asyncio.to_thread(read_token_file, str(file), file.parent)
            except BadValue as error:
                logger.error("The token_file of the group %s %s", person.group.name, error)
                return None
        return await self.tokens.get(person.id) or (self._tenant.token if self.is_demo else None)

    async def _try_out(self, token: str) -> None:
        tenant = replace(self._tenant, token=token)
        try:
            upstream = await asyncio.to_thread(Upstream, tenant, self.settings.bridge.limits)
            async with asyncio.timeout(_TOKEN_CHECK_SECONDS), contextlib.aclosing(upstream):
                projects = await upstream.fetch_json("GET", "/v1/projects")
        except (CallError, OSError) as error:
            if isinstance(error, CallError) and error.status in (401, 403):
                raise TokenRefused(
                    f"{tenant.origin} refuses this token. Copy it again, or make a new one."
                ) from None
            logger.warning("A token could not be checked. %s", str(error) or "The tenant did not answer.")
            projects = None
        if not isinstance(projects, list):
            raise TokenRefused(
                f"{tenant.origin} could not be asked about this token. Try again shortly, or tell the operator."
            )

    async def _note_first(self, person: Person, event: str, **fields: Any) -> None:
        """For what may not happen unrecorded."""
        try:
            await self.note(person, event, **fields)
        except OSError as error:
            raise DatabaseError(f"The audit log cannot be written: {error.strerror or error}") from None

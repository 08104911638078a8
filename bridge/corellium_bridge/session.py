"""One run's authority, and the path of each of its calls: resolve, judge, add auth, send, mask, capture, record."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from typing import Protocol
from urllib.parse import quote

from corellium_bridge._access import Caller
from corellium_bridge._offload import in_thread
from corellium_bridge.artifacts import store_for
from corellium_bridge.artifacts._writing import RunArtifacts
from corellium_bridge.audit import AuditLog
from corellium_bridge.audit._chain import Chain
from corellium_bridge.audit._ledger import CallRecord, Journal, Ledger
from corellium_bridge.calls._messages import ApiCall, Request
from corellium_bridge.calls._resolve import Call, Resolver
from corellium_bridge.config import BridgeSettings
from corellium_bridge.errors import CallError, over_limit
from corellium_bridge.inputs._loader import InputLoader
from corellium_bridge.masking import Masker
from corellium_bridge.policy import Grant, Verdict, judge
from corellium_bridge.policy._approvals import Approvals
from corellium_bridge.policy._circumstances import CircumstanceFinder
from corellium_bridge.policy._masked_values import refuse_masked_values
from corellium_bridge.policy._scope import Scope
from corellium_bridge.replies import Reply, ReplyReader
from corellium_bridge.sockets import DeviceSockets
from corellium_bridge.upstream import Incoming, Outgoing, Upstream
from corellium_bridge.upstream._downloads import Downloader
from corellium_bridge.upstream._file_paths import FilePaths
from corellium_bridge.upstream._versions import Versions
from corellium_spec._kinds import DEVICE_FILE, PREAUTHORIZED
from corellium_spec.model import SOCKET_METHOD, Effect

logger = logging.getLogger(__name__)

LATE_ANSWER_SECONDS = 30
_UNWINDING_SECONDS = 1
_AUDIT_LOCK_SECONDS = 30
UNKNOWN_OUTCOME = (
    "The write may or may not have happened, and was not repeated: read the state before you try again."
)


class _Shared(Protocol):
    """What all the runs of a server have in common."""

    upstream: Upstream
    downloader: Downloader
    settings: BridgeSettings
    resolver: Resolver
    audit: AuditLog
    chain: Chain | None
    members: dict[str, list[str]]
    aliases: bytes


class Session:
    def __init__(
        self, bridge: _Shared, grant: Grant, caller: Caller | None = None, journal: Journal | None = None
    ) -> None:
        """Without a caller, the token and the ceiling are those that the bridge was made with."""
        caller = caller or Caller(bridge.upstream.tenant.token, bridge.settings.ceiling)
        settings = replace(bridge.settings, ceiling=caller.ceiling)
        upstream = self._upstream = bridge.upstream.with_token(caller.token, caller.token_advice)
        store = caller.store or store_for(upstream.tenant, settings)
        self.grant = grant
        self.limits = settings.limits
        self.masker = Masker(caller.token)
        self.artifacts = RunArtifacts(store, grant.run_id, self.masker, self.limits)
        self.sources = InputLoader(self.artifacts, bridge.downloader, settings)
        self.ledger = Ledger(bridge.chain or bridge.audit, grant, self.masker, journal, caller.names)
        self.bridge = bridge
        self._ceiling = caller.ceiling
        projects = caller.ceiling.projects
        self._scope = None if projects is None else Scope(projects, upstream, caller.ceiling.within)
        self._circumstances = CircumstanceFinder(upstream)
        self._approvals = Approvals(
            caller.ask, upstream, self.masker, self.limits.ask_seconds, self.ledger.asked
        )
        self._versions = Versions(upstream)
        self._file_paths = FilePaths(upstream)
        self._replies = ReplyReader(self.masker, self.artifacts, self._scope, self.limits)
        self._sockets = DeviceSockets(upstream, self.artifacts, self.masker)
        self._calls = 0
        self._revoked = False
        self._in_flight: set[asyncio.Task[object]] = set()
        self._awaiting_answer: set[asyncio.Task[object]] = set()

    @property
    def over_budget(self) -> CallError | None:
        if self._calls <= self.limits.calls:
            return None
        return over_limit(
            "The number of calls", "calls", self.limits.calls, "Poll less often, or split the work."
        )

    async def request(
        self,
        request: Request | ApiCall,
        payload: bytes = b"",
        deliver: Callable[[Reply], Awaitable[None]] | None = None,
        *,
        size: int = 0,
    ) -> Reply:
        """Raises CallError. `deliver` gets the reply before it is recorded, so that the script need not wait.

        `size` is the request's, in bytes, if it is known.
        """
        asked = (
            f"{request.method} {request.path}" if isinstance(request, Request) else f"api.{request.member}"
        )
        async with self.entered(asked[:200]) as entry:
            if isinstance(request, ApiCall):
                request = self.bridge.resolver.request_for(request)
            call = await in_thread(size, self.bridge.resolver.resolve, request, payload)
            reply = await self._perform(call, entry, size + len(payload))
            entry.bytes += reply.size
            if deliver is not None:
                await deliver(reply)
            return reply

    @contextlib.asynccontextmanager
    async def entered(self, operation: str) -> AsyncIterator[CallRecord]:
        """Around every bridge call: counts it, lets `revoke` end it, and records how it went."""
        task = _current_task()
        self._calls += 1
        entry = CallRecord(operation, number=self._calls)
        self._in_flight.add(task)
        try:
            self._require_grant()
            yield entry
        except CallError as error:
            error.operation = entry.operation
            self.ledger.failed(entry, error)
            raise
        except asyncio.CancelledError:
            entry.reason = "The run ended first."
            if entry.verdict == "ask":
                self.ledger.failed(
                    entry, CallError("The run ended before the person answered.", kind="refused")
                )
            raise
        except Exception as error:
            logger.exception("A bug in the bridge, during %s", entry.operation)
            entry.verdict, entry.reason = "bug", type(error).__name__
            message = f"The bridge failed with {type(error).__name__}. This is a bug: the server's log has the details."
            raise CallError(message, operation=entry.operation) from None
        finally:
            self._in_flight.discard(task)
            self._awaiting_answer.discard(task)
            self.ledger.close(entry)

    def revoke(self) -> None:
        """From here on nothing is sent. A write that has wholly left may still bring back the id that it created."""
        self._revoked = True
        self._approvals.withdraw()
        for task in self._in_flight - self._awaiting_answer:
            task.cancel()

    @property
    def awaits_answers(self) -> bool:
        return bool(self._in_flight)

    async def settle(self, seconds: float) -> None:
        if self._in_flight:
            await asyncio.wait(self._in_flight, timeout=seconds)

    async def aclose(self) -> None:
        self.revoke()
        try:
            await self._sockets.aclose()
            await self.settle(LATE_ANSWER_SECONDS)
        finally:
            for task in self._in_flight:
                task.cancel()
        await self.settle(_UNWINDING_SECONDS)
        await self.ledger.aclose(_AUDIT_LOCK_SECONDS)

    def _require_grant(self) -> None:
        if self._revoked:
            raise CallError("The run has ended.", kind="refused")
        if error := self.over_budget:
            raise error

    async def _perform(self, call: Call, entry: CallRecord, size: int) -> Reply:
        entry.operation, entry.path, entry.effect = call.operation.key, call.path, call.operation.effect.value
        if call.operation.effect is not Effect.READ:
            await in_thread(size, refuse_masked_values, call)
        if self._scope is not None:
            call = await self._scope.admit(call)
        try:
            verdict = await self._judge(call, entry)
            if verdict.action == "plan":
                return await self._plan(call, verdict)
            return await self._send(call, entry, is_read=verdict.effect is Effect.READ)
        finally:
            # A planned upload never shows in the tenant's list, so it goes on counting.
            if entry.verdict != "plan":
                self._circumstances.forget(call)

    async def _judge(self, call: Call, entry: CallRecord) -> Verdict:
        """Return only if the call may be planned or sent."""
        ceiling = self._ceiling
        settled = ceiling.read_only or (
            self.grant.allow_destructive and ceiling.destructive in ("flag", "confirm")
        )
        circumstances = await self._circumstances.find(call, ask_tenant=not settled)
        verdict = judge(call, circumstances, self.grant, ceiling)
        entry.effect, entry.verdict, entry.reason = verdict.effect.value, verdict.action, verdict.reason
        entry.runs_code = verdict.runs_code
        if verdict.action == "ask":
            entry.reason = await self._approvals.clear(entry.number, call, verdict, circumstances.displaced)
            entry.verdict = "allow"
        elif verdict.action not in ("allow", "plan"):
            raise CallError(verdict.reason, kind="refused")
        return verdict

    async def _plan(self, call: Call, verdict: Verdict) -> Reply:
        if call.file is not None:
            await self.sources.check(call.file.content)
        self.ledger.plan(call, verdict)
        return Reply("planned", call.params.get("instanceId"))

    async def _send(self, call: Call, entry: CallRecord, *, is_read: bool) -> Reply:
        with contextlib.ExitStack() as opened:
            outgoing = Outgoing(
                call.operation.method, call.path, call.query, call.headers, call.body, is_read=is_read
            )
            if call.file is not None:
                outgoing.file = opened.enter_context(await self.sources.open(call.file.content))
                outgoing.form_filename = call.file.form_filename
                entry.bytes = outgoing.file.seek(0, 2)
            if is_read:
                return await self._exchange(call, outgoing, entry)
            await self.ledger.announce(call, entry)
            self._require_grant()
            outgoing.on_sent = self._mark_sent
            self.ledger.sending(call, entry)
            try:
                reply = await self._exchange(call, outgoing, entry)
            except CallError as error:
                raise error.with_doubt(UNKNOWN_OUTCOME) from None
            self.ledger.answered(call, entry, reply.parsed)
            self._circumstances.observe(call, reply.parsed)
            return reply

    def _mark_sent(self, sent: bool) -> None:
        if sent:
            self._awaiting_answer.add(_current_task())
        else:
            self._awaiting_answer.discard(_current_task())
            self._require_grant()

    async def _exchange(self, call: Call, outgoing: Outgoing, entry: CallRecord) -> Reply:
        async def read(incoming: Incoming) -> Reply:
            entry.status = incoming.status
            return await (self._replies.store if call.download else self._replies.read)(call, incoming)

        if call.operation.method == SOCKET_METHOD:
            answer = await self._sockets.call(call)
            entry.status = 200
            return await self._replies.read_socket(answer)
        try:
            if call.download:
                outgoing = await self._preauthorized(outgoing, call.download)
            sender = self._file_paths if call.operation.path.endswith(DEVICE_FILE) else self._upstream
            return await sender.send(outgoing, read)
        except CallError as error:
            raise await self._versions.explained(call.operation, error) from None

    async def _preauthorized(self, authorize: Outgoing, filename: str) -> Outgoing:
        """The download that an `*-authorize` reply pays for. Its token never leaves the host."""
        answer = await self._upstream.send(authorize, self._upstream.read_json)
        token = answer.get("token") if isinstance(answer, dict) else None
        if not isinstance(token, str) or not token:
            raise CallError("The tenant authorized the download, but gave no token for it.", kind="tenant")
        self.masker.remember(token)
        path = PREAUTHORIZED.format(token=quote(token, safe=""), filename=quote(filename, safe=""))
        return Outgoing("GET", path, authorized=False)


def _current_task() -> asyncio.Task[object]:
    task = asyncio.current_task()
    assert task is not None
    return task

"""One pod, from its creation to its deletion. A watch keeps its state at hand, even its last."""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable
from contextlib import suppress

from corellium_mcp.sandbox.base import SandboxUnavailable
from corellium_mcp.sandbox.kubernetes import _advice as advice
from corellium_mcp.sandbox.kubernetes._api import Namespace, Refusal
from corellium_mcp.sandbox.kubernetes._confinement import Json
from corellium_mcp.sandbox.kubernetes._exec import PodStream
from corellium_mcp.sandbox.limits import Exit

log = logging.getLogger(__name__)

PULL_SECONDS = 120
"""How long a start may take, with the image's download."""
_UNSCHEDULED_SECONDS = 10  # enough for a cluster autoscaler to notice the pod
_UNHEARD_SECONDS = 20  # for its node to say that it has the pod
_EVENTS_SECONDS = 5
_PAUSES_BEFORE_RETRIES = (0.2, 0.5, 1.5)


class Pod:
    def __init__(self, namespace: Namespace, on_doom: Callable[[], None]) -> None:
        """`on_doom` is called when the cluster begins to take the pod away."""
        self.name = f"corellium-mcp-{secrets.token_hex(8)}"
        self.state: Json = {}
        self._namespace = namespace
        self._on_doom = on_doom
        self._may_exist = False
        self._is_gone = False
        self._watch_problem: SandboxUnavailable | None = None
        self._changed = asyncio.Event()
        self._following: asyncio.Task[None] | None = None
        self._streams: list[PodStream] = []

    async def create(self, manifest: Json) -> None:
        for pause in (*_PAUSES_BEFORE_RETRIES, None):
            self._may_exist = True  # even if the answer is lost
            try:
                self.state = await self._namespace.create(manifest)
            except Refusal as refusal:
                self._may_exist = refusal.status >= 500
                if pause is None or not refusal.may_pass:
                    raise
                await asyncio.sleep(pause)
            else:
                self._following = asyncio.create_task(self._follow())
                return

    async def until_started(self) -> None:
        """Returns when its container runs, or has already ended. Raises SandboxUnavailable."""
        began = time.monotonic()
        while not self._container().keys() & {"running", "terminated"}:
            if obstacle := self._obstacle(time.monotonic() - began):
                raise SandboxUnavailable(obstacle)
            if not await self._next_change(_EVENTS_SECONDS):
                await self._look_for_failed_setup()

    async def until_ended(self, seconds: float) -> None:
        """Or until the time is up, or no news can come."""
        deadline = time.monotonic() + seconds
        while not (self.exit or self._watch_problem) and await self._next_change(deadline - time.monotonic()):
            pass

    @property
    def exit(self) -> Exit | None:
        if ended := self._container().get("terminated"):
            return Exit(ended["exitCode"], ended.get("message", ""), ended.get("reason") == "OOMKilled")
        return Exit(None) if self.mishap else None

    @property
    def mishap(self) -> str | None:
        """Why the cluster took it away, if it did."""
        status = self.state.get("status", {})
        if (disruption := self._condition("DisruptionTarget")).get("status") == "True":
            return advice.taken_away(self.state, disruption.get("reason", ""), disruption.get("message", ""))
        if status.get("phase") == "Failed" and status.get("reason"):
            return advice.taken_away(self.state, status["reason"], status.get("message", ""))
        if self._is_gone or self.state.get("metadata", {}).get("deletionTimestamp"):
            return advice.deleted(self.state)
        return None

    async def exec(self, command: list[str]) -> PodStream:
        self._streams.append(stream := await self._namespace.exec(self.name, command))
        return stream

    async def remove(self) -> bool:
        """Whether it is certainly gone."""
        if self._following:
            self._following.cancel()
            await asyncio.wait([self._following])
        await asyncio.gather(*(stream.aclose() for stream in self._streams))
        try:
            if self._may_exist and not self._is_gone:
                await self._namespace.delete(self.name)
        except SandboxUnavailable as problem:
            log.warning("The pod %s was not removed: %s", self.name, problem)
            return False
        return True

    def _obstacle(self, waited: float) -> str | None:
        if problem := self._watch_problem or self.mishap:
            return str(problem)
        waiting = self._container().get("waiting", {})
        if waiting.get("reason", "ContainerCreating") != "ContainerCreating":
            return advice.cannot_start(waiting["reason"], waiting.get("message", ""), self.state)
        if (scheduling := self._condition("PodScheduled")).get("status") == "False":
            is_hopeless = waited >= _UNSCHEDULED_SECONDS
            return advice.unschedulable(scheduling.get("message", "")) if is_hopeless else None
        patience = PULL_SECONDS if "startTime" in self.state["status"] else _UNHEARD_SECONDS
        return advice.slow_start(self.state, patience) if waited >= patience else None

    async def _look_for_failed_setup(self) -> None:
        """A missing handler or a broken network plugin shows only in events."""
        try:
            events = await self._namespace.warnings(self.name)
        except Refusal:  # A start that is merely slow must not fail for want of this right.
            return
        for event in events:
            if event.get("reason") == "FailedCreatePodSandBox":
                raise SandboxUnavailable(advice.cannot_start(event["reason"], event["message"], self.state))

    def _container(self) -> Json:
        statuses = self.state.get("status", {}).get("containerStatuses") or [{}]
        return dict(statuses[0].get("state", {}))

    def _condition(self, kind: str) -> Json:
        conditions = self.state.get("status", {}).get("conditions", [])
        return next((each for each in conditions if each["type"] == kind), {})

    async def _next_change(self, seconds: float) -> bool:
        self._changed.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()
        return self._changed.is_set()

    async def _follow(self) -> None:
        while not self._is_gone:
            try:
                # A new watch would not tell of a pod that went before it began.
                self._note(await self._namespace.read(self.name))
                await self._namespace.watch(self.name, self._note)
            except SandboxUnavailable as problem:
                if isinstance(problem, Refusal) and problem.status == 404:
                    self._note(self.state, is_gone=True)
                else:
                    self._watch_problem = problem
                    self._changed.set()
            await asyncio.sleep(1)

    def _note(self, state: Json, is_gone: bool = False) -> None:
        self.state, self._is_gone, self._watch_problem = state, is_gone, None
        self._changed.set()
        if self.mishap:
            self._on_doom()

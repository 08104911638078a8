"""The `gvisor` and `docker` levels: one container a run, with every Docker call off the event loop."""

import asyncio
import logging
import re
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from corellium_bridge.channel import Channel
from corellium_bridge.config import Limits
from corellium_bridge.errors import CallError
from corellium_mcp.sandbox._exec import ExecParser
from corellium_mcp.sandbox.base import Guest, SandboxUnavailable
from corellium_mcp.sandbox.docker import _advice as advice
from corellium_mcp.sandbox.docker._confinement import parser_config, relay_config
from corellium_mcp.sandbox.docker._exec import DockerExec, Execution
from corellium_mcp.sandbox.guest import RunnerGuest, open_channel
from corellium_mcp.sandbox.limits import Exit, Usage
from corellium_mcp.settings.model import Level, SandboxSettings

if TYPE_CHECKING:
    from corellium_mcp.sandbox.docker._engine import DockerEngine

T = TypeVar("T")

_log = logging.getLogger(__name__)

_SPARE_THREADS = 16
# The engine cannot see the socket's folder or may not share it, or the runner's attempt to connect failed.
_NO_WAY_TO_THE_SOCKET = re.compile(
    r"bind source path|mount source path|mounts denied|could not connect to its socket", re.IGNORECASE
)


class ContainerSandbox:
    def __init__(
        self, level: Level, settings: SandboxSettings, limits: Limits, *, housekeeping: bool = True
    ) -> None:
        self.level = level
        self.limits = limits
        self.runtime = settings.docker_runtime if level == "gvisor" else None
        self.living: set[RunnerGuest] = set()
        self._image = settings.image
        self._housekeeping = housekeeping
        self._engine: DockerEngine | None = None
        self._checked = False
        self._checking = asyncio.Lock()
        # Its own threads, so that a stalled engine cannot hold up the bridge's file work.
        # Metering holds one for each run, because Docker answers only at its next one-second tick.
        self._threads = ThreadPoolExecutor(
            limits.concurrent_runs + _SPARE_THREADS, thread_name_prefix="docker"
        )

    async def start(self) -> Guest:
        was_checked = self._checked
        try:
            return await self._start()
        except SandboxUnavailable as problem:
            self._checked = False
            if was_checked:  # Docker restarted or the image was pruned: look again, once
                return await self.start()
            raise SandboxUnavailable(f"{problem}\n{advice.weaker_levels(self.level)}") from problem

    async def _start(self) -> Guest:
        async with self._checking:
            if self._engine is None or not self._checked:
                self._engine = await self.in_thread(self._prepare)
                self._checked = True
        engine = self._engine
        if engine.may_mount:
            try:
                return await self._boot(engine, mounts=True)
            except SandboxUnavailable as problem:
                if not (sign := _NO_WAY_TO_THE_SOCKET.search(str(problem))):
                    raise
                _log.info("Sandboxes cannot reach a mounted socket, so the relay is used (%s)", sign[0])
                engine.may_mount = False
        return await self._boot(engine, mounts=False)

    async def _boot(self, engine: "DockerEngine", *, mounts: bool) -> Guest:
        guest = _ContainerGuest(self, engine, await open_channel(self.limits), mounts)
        await guest.boot()
        return guest

    def _prepare(self) -> "DockerEngine":
        from corellium_mcp.sandbox.docker._engine import DockerEngine  # the Docker SDK is slow to import

        engine = self._engine or DockerEngine(self.runtime, self._image, self.limits)
        self._engine = engine
        engine.prepare(housekeeping=self._housekeeping)
        return engine

    async def in_thread(self, call: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, call, *arguments)

    async def aclose(self) -> None:
        await asyncio.gather(*(guest.destroy() for guest in list(self.living)))
        await asyncio.to_thread(self._threads.shutdown)
        if engine := self._engine:
            self._engine = None
            await asyncio.to_thread(engine.close)


def _hang_up(late: "asyncio.Future[Execution]") -> None:
    if not (late.cancelled() or late.exception()):
        late.result().release()


class _ContainerGuest(RunnerGuest):
    meter_seconds = 0.9  # only CPU time is read: the kernel caps the rest

    def __init__(
        self, sandbox: ContainerSandbox, engine: "DockerEngine", channel: Channel, mounts: bool
    ) -> None:
        super().__init__(sandbox.level, channel, sandbox.limits, sandbox.living)
        self._in_thread = sandbox.in_thread
        self._runtime = sandbox.runtime
        self._engine = engine
        self._socket = channel.socket_path if mounts else None
        self._name = f"corellium-mcp-{secrets.token_hex(8)}"
        self.start_parser = self._start_parser if engine.has_parsers else None

    async def _start_parser(self) -> ExecParser:
        try:
            return ExecParser(await self._execute(parser_config()))
        except SandboxUnavailable as problem:
            raise CallError(
                f"No parser could be started in the sandbox. {problem}", kind="unreachable"
            ) from None

    async def _exec_relay(self) -> DockerExec | None:
        return None if self._socket else await self._execute(relay_config())

    async def _execute(self, config: dict[str, Any]) -> DockerExec:
        starting = asyncio.ensure_future(self._in_thread(self._engine.execute, self._name, config))
        try:
            execution = await asyncio.shield(starting)
        except asyncio.CancelledError:
            starting.add_done_callback(_hang_up)
            raise
        return DockerExec(execution, lambda: self._in_thread(self._engine.exit_code_of, execution.id))

    async def _launch(self) -> None:
        await self._in_thread(self._engine.launch, self._name, self._socket)

    async def _exit(self) -> Exit | None:
        return await self._in_thread(self._engine.exit_of, self._name)

    async def _usage(self) -> Usage | None:
        return await self._in_thread(self._engine.usage_of, self._name)

    async def _kill(self) -> None:
        await self._in_thread(self._engine.kill, self._name)

    async def _remove(self) -> None:
        await self._in_thread(self._engine.remove, self._name)

    def _explain_failed_start(self, ended: Exit) -> str:
        return advice.runner_did_not_connect(ended, self._runtime)

"""The life of one runner, which is the same in a container and in a child process."""

import asyncio
import logging
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace

from corellium_bridge.channel import Channel
from corellium_bridge.config import Limits
from corellium_mcp.sandbox._exec import ExecStream
from corellium_mcp.sandbox._relay import HOST_FELL_SILENT, Relay, too_old
from corellium_mcp.sandbox.base import SandboxUnavailable
from corellium_mcp.sandbox.limits import Exit, Usage, describe_exit, first_breach
from corellium_mcp.settings.model import Level

log = logging.getLogger(__name__)

START_SECONDS = 60
_START_POLL_SECONDS = 1.0
_EXIT_SECONDS = 5
_EXIT_POLL_SECONDS = 0.1
_GAVE_UP = (
    "The sandbox ended itself before the script finished, because it heard nothing from this server for 10 s. "
    "The server was asleep, frozen or cut off."
)


async def open_channel(limits: Limits) -> Channel:
    opening = asyncio.create_task(Channel.open(limits))
    try:
        return await asyncio.shield(opening)
    except asyncio.CancelledError:
        # asyncio loses a listening socket if it is cancelled while making one.
        with suppress(OSError):
            (await opening).close()
        raise
    except OSError as error:
        raise SandboxUnavailable(
            f"The sandbox's socket could not be made: {error}. Check that the temporary folder is "
            "writable and that its disk has room."
        ) from error


class RunnerGuest(ABC):
    meter_seconds: float
    """How often usage is read during a run."""

    def __init__(self, level: Level, channel: Channel, limits: Limits, living: set["RunnerGuest"]) -> None:
        self.level = level
        self.channel = channel
        self._limits = limits
        self._living = living
        self._breach: str | None = None
        self._relay: Relay | None = None
        self._launching: asyncio.Task[None] | None = None
        self._metering: asyncio.Task[None] | None = None
        self._removing: asyncio.Task[None] | None = None
        living.add(self)

    @abstractmethod
    async def _launch(self) -> None:
        """Start the runner, or the keeper. Raises SandboxUnavailable."""

    async def _exec_relay(self) -> ExecStream | None:
        """Start `relay_command()`, if the runner cannot reach the channel's socket. Raises SandboxUnavailable.

        Unlike the launch, this can be cancelled, so any long wait belongs here.
        """
        return None

    @abstractmethod
    async def _exit(self) -> Exit | None:
        """None while the runner runs."""

    @abstractmethod
    async def _usage(self) -> Usage | None: ...

    @abstractmethod
    async def _kill(self) -> None: ...

    @abstractmethod
    async def _remove(self) -> None:
        """Kill the runner if need be, and delete what was made for it."""

    @abstractmethod
    def _explain_failed_start(self, ended: Exit) -> str: ...

    async def boot(self) -> None:
        """Return when the runner is ready. Failing or being cancelled leaves nothing behind."""
        # A launch is never interrupted, or it could make something after the clean-up has run.
        self._launching = asyncio.create_task(self._launch())
        try:
            await asyncio.shield(self._launching)
            await self._open_relay()
            await self._until_ready()
        except BaseException:
            await self.destroy()
            raise

    async def _open_relay(self) -> None:
        try:
            stream = await self._exec_relay()
        except SandboxUnavailable as problem:
            if (ended := await self._exit()) and (refusal := too_old(ended)):
                raise SandboxUnavailable(refusal) from problem
            raise
        if stream:
            try:
                self._relay = await Relay.open(stream, self.channel, self._exit)
            except OSError as error:
                raise SandboxUnavailable(f"The sandbox's socket could not be opened: {error}.") from error

    async def _until_ready(self) -> None:
        for _ in range(int(START_SECONDS / _START_POLL_SECONDS)):
            with suppress(TimeoutError):
                async with asyncio.timeout(_START_POLL_SECONDS):
                    await self.channel.ready.wait()
                    return
            if self._relay and self.channel.closed.is_set():
                raise SandboxUnavailable(await self._explain_failed_relay(self._relay))
            if ended := await self._exit():
                raise SandboxUnavailable(too_old(ended) or self._explain_failed_start(ended))
        raise SandboxUnavailable(
            f"The sandbox started but did not connect within {START_SECONDS} s. "
            "The machine may be overloaded; `corellium-mcp doctor` checks the rest."
        )

    async def _explain_failed_relay(self, relay: Relay) -> str:
        if known := relay.problem or self.channel.fault:
            return known
        own = relay.exit or Exit(await relay.stream.exit_status(), relay.stream.stderr)
        whole = await self._exit() or own
        ended = replace(whole, output=own.output or whole.output)
        return too_old(own) or too_old(whole) or self._explain_failed_start(ended)

    @property
    def _is_doubtful(self) -> bool:
        return self._relay is not None and self._relay.is_doubtful

    def watch_limits(self) -> None:
        if self._metering is None and self._removing is None:
            self._metering = asyncio.create_task(self._end_on_breach())

    async def _end_on_breach(self) -> None:
        self._breach = await first_breach(self._usage, self._limits, self.meter_seconds)
        await self._kill()
        self.channel.close()

    async def explain_exit(self) -> str:
        if self.channel.fault:
            return self.channel.fault
        # The connection drops a moment before the exit status can be read.
        for _ in range(int(_EXIT_SECONDS / _EXIT_POLL_SECONDS)):
            if self._breach:
                return self._breach
            if self._relay and self._relay.problem:
                return self._relay.problem
            if ended := (self._relay and self._relay.exit) or await self._exit():
                gave_up = self._relay and not self._relay.exit and ended.code == HOST_FELL_SILENT
                return _GAVE_UP if gave_up else describe_exit(ended, self._limits)
            await asyncio.sleep(_EXIT_POLL_SECONDS)
        return describe_exit(Exit(None), self._limits)

    async def destroy(self) -> None:
        if self._removing is None:
            self.channel.close()
            self._removing = asyncio.create_task(self._tear_down())
        await asyncio.shield(self._removing)

    async def _tear_down(self) -> None:
        if self._metering:
            self._metering.cancel()
        started = [task for task in (self._launching, self._metering) if task]
        await asyncio.gather(*started, return_exceptions=True)
        if self._relay:
            await self._relay.wait_closed()
        try:
            await self._remove()
        except Exception:
            log.exception("A sandbox could not be removed")
        finally:
            self._living.discard(self)

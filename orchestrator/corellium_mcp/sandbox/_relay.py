"""The host's end of the relay, which carries a channel's socket over an exec stream. See docs/protocol.md."""

import asyncio
import functools
import re
import struct
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Self

from pydantic import BaseModel, ValidationError

from corellium_bridge.channel import Channel
from corellium_bridge.config import KIB, MIB
from corellium_mcp.sandbox._exec import ExactReader, ExecStream
from corellium_mcp.sandbox._release import sources_hash
from corellium_mcp.sandbox.limits import Exit
from corellium_mcp.sandbox.runner import _DENO_RUN, deno_arguments

SOURCES = PurePosixPath("/runner")
SCRATCH = PurePosixPath("/tmp")  # anywhere else, and gVisor would add a /tmp of its own with no cap

BEAT_SECONDS = 1.0
SILENT_BEATS = 15
"""The sandbox gives up after 10. It shares its processor with a script, so it is given longer."""
_DOUBTFUL_BEATS = 5
_LATE_BEATS = 2

# The keeper's statuses, beside 0 for a host that hung up and the runner's own.
NO_RELAY_CAME = 70
HOST_FELL_SILENT = 71

HasEnded = Callable[[], Awaitable[Exit | None]]

HEADER = struct.Struct(">cI")
HELLO, DATA, CREDIT, END = b"H", b"D", b"C", b"E"
FRAME_BYTES = 64 * KIB
WINDOW_BYTES = 1 * MIB
_FRAMES_A_TURN = 100

_NO_SUCH_PROGRAM = re.compile(r"Module not found .*/(keeper|relay)\.ts")
_this_release = functools.cache(sources_hash)


def keeper_command(wait_seconds: float = 60) -> list[str]:
    """A container's first process. It needs a writable SCRATCH, and waits so long for the relay."""
    socket = SCRATCH / "keeper.sock"
    return ["deno", *_DENO_RUN, *_may_use(socket), str(SOURCES / "keeper.ts"), str(socket), str(wait_seconds)]


def relay_command() -> list[str]:
    """To exec beside the keeper, with stdin, stdout and stderr and no terminal. It starts the runner."""
    keeper, socket = SCRATCH / "keeper.sock", SCRATCH / "bridge.sock"
    *runner, _, _ = deno_arguments(SOURCES, socket, SCRATCH)
    return [
        *("deno", *_DENO_RUN, *_may_use(keeper, socket), "--allow-run=deno"),
        *map(str, (SOURCES / "relay.ts", keeper, socket, BEAT_SECONDS)),
        *map(str, (*runner, "--relayed", socket, SCRATCH)),
    ]


def _may_use(*sockets: PurePosixPath) -> list[str]:
    paths = ",".join(map(str, sockets))
    addresses = ",".join(f"unix:{socket}" for socket in sockets)
    return [f"--allow-read={SOURCES},{paths}", f"--allow-write={paths}", f"--allow-net={addresses}"]


def too_old(ended: Exit) -> str | None:
    """The refusal of an image that has no keeper or relay, if that is why this ended."""
    return _other_release("it has no relay") if _NO_SUCH_PROGRAM.search(ended.output) else None


def _other_release(sign: str) -> str:
    return (
        f"The sandbox's image was not built from this release of the server ({sign}). Run "
        "`corellium-mcp image build` with this release, make that image available where sandboxes run, and "
        "put its name in CORELLIUM_SANDBOX_IMAGE."
    )


class _Hello(BaseModel):
    sources: str
    parsers: bool


class _End(BaseModel):
    status: int
    output: str


class _Broken(Exception):
    """The sandbox sent something that no relay would."""


class Relay:
    """Splices a stream to a channel's socket, so that all of the channel's limits hold. It ends with either."""

    def __init__(
        self,
        stream: ExecStream,
        channel: Channel,
        connection: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        has_ended: HasEnded,
    ) -> None:
        self.has_parsers = False
        """Known by the time the channel is ready."""
        self.problem: str | None = None
        """Why the host gave the sandbox up: another release, or silence."""
        self.exit: Exit | None = None
        """How the runner ended, if the relay lived to tell."""
        self.stream = stream
        self._channel, self._has_ended = channel, has_ended
        self._reader, self._writer = connection
        self._incoming = ExactReader(stream.read)
        self._sending = asyncio.Lock()
        self._greeted = False
        self._unanswered = 0  # bytes sent, for which no credit has come
        self._uncredited = 0  # bytes received, for which none has gone
        self._credit_came, self._credit_is_due = asyncio.Event(), asyncio.Event()
        self._quiet_beats = 0
        self._last_beat = time.time()
        self._has_paused = False
        self._life = asyncio.create_task(self._live())

    @classmethod
    async def open(cls, stream: ExecStream, channel: Channel, has_ended: HasEnded) -> Self:
        """`stream` is that of `relay_command()`. The channel then becomes ready, or closes."""
        try:
            await asyncio.to_thread(_this_release)
            return cls(stream, channel, await asyncio.open_unix_connection(channel.socket_path), has_ended)
        except BaseException:
            stream.close()
            raise

    @property
    def is_doubtful(self) -> bool:
        """Whether the sandbox may have ended with the news still on its way, as when a laptop wakes."""
        # By the wall clock, since the monotonic one stops while a machine sleeps.
        paused = self._has_paused or time.time() - self._last_beat > _DOUBTFUL_BEATS * BEAT_SECONDS
        return paused or self._quiet_beats > _DOUBTFUL_BEATS

    async def wait_closed(self) -> None:
        """Call it after closing the channel."""
        await asyncio.wait([self._life])

    async def _live(self) -> None:
        jobs = (self._listen, self._forward, self._give_credit, self._beat, self._watch, self._ask_when_late)
        tasks = [asyncio.create_task(job()) for job in (*jobs, self._channel.closed.wait)]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            self._channel.hang_up()
            self._writer.transport.abort()
            self.stream.close()
            await asyncio.wait(tasks)

    async def _listen(self) -> None:
        """Never waits for the channel, so that back-pressure cannot hide a heartbeat."""
        try:
            with suppress(asyncio.IncompleteReadError):
                await self._take_frames()
        except (_Broken, ValidationError) as error:
            what = error if isinstance(error, _Broken) else "a frame has the wrong fields"
            if self._greeted:
                self._channel.note_fault(f"The sandbox broke the relay's protocol: {what}.")
            else:
                self.problem = _other_release(str(what))
            return
        if self._channel.ready.is_set():
            # The channel closes by itself, once it has read what the runner sent last.
            self._writer.close()
            await self._channel.closed.wait()

    async def _take_frames(self) -> None:
        while True:
            for _ in range(_FRAMES_A_TURN):
                kind, count = HEADER.unpack(await self._incoming.take(HEADER.size))
                self._quiet_beats = 0
                if kind == CREDIT:
                    self._take_credit(count)
                elif kind not in ((DATA, END) if self._greeted else (HELLO,)) or count > FRAME_BYTES:
                    raise _Broken("a frame is of the wrong kind or size")
                elif kind == DATA:
                    self._take_data(await self._incoming.take(count))
                elif kind == HELLO:
                    self._take_hello(_Hello.model_validate_json(await self._incoming.take(count)))
                else:
                    end = _End.model_validate_json(await self._incoming.take(count))
                    self.exit = Exit(end.status, end.output)
                    return
            await asyncio.sleep(0)

    def _take_hello(self, hello: _Hello) -> None:
        if hello.sources != _this_release():
            raise _Broken(f"its sources are {hello.sources[:32]!r}, and the server's {_this_release()!r}")
        self._greeted, self.has_parsers = True, hello.parsers

    def _take_credit(self, count: int) -> None:
        if count > self._unanswered:
            raise _Broken("it gave credit for more than it was sent")
        self._unanswered -= count
        self._credit_came.set()

    def _take_data(self, data: bytes) -> None:
        self._uncredited += len(data)
        if self._uncredited > WINDOW_BYTES:
            raise _Broken("it sent more than it had credit for")
        if not self._writer.is_closing():
            self._writer.write(data)
        if self._uncredited >= WINDOW_BYTES // 4:
            self._credit_is_due.set()

    async def _give_credit(self) -> None:
        with suppress(OSError):
            while await self._credit_is_due.wait():
                await self._writer.drain()
                self._credit_is_due.clear()
                count, self._uncredited = self._uncredited, 0
                await self._send(CREDIT, count)
        await self._channel.closed.wait()

    async def _forward(self) -> None:
        with suppress(OSError):
            while data := await self._reader.read(FRAME_BYTES):
                while self._unanswered + len(data) > WINDOW_BYTES:
                    self._credit_came.clear()
                    await self._credit_came.wait()
                self._unanswered += len(data)
                await self._send(DATA, len(data), data)
        if self._channel.ready.is_set():
            await self._channel.closed.wait()

    async def _beat(self) -> None:
        while True:
            await self._send(CREDIT, 0)
            await asyncio.sleep(BEAT_SECONDS)

    async def _watch(self) -> None:
        """Counts beats, not seconds, so that a pause of this process is not held against the sandbox."""
        while self._quiet_beats < SILENT_BEATS:
            await asyncio.sleep(BEAT_SECONDS)
            self._has_paused |= time.time() - self._last_beat > _DOUBTFUL_BEATS * BEAT_SECONDS
            self._last_beat = time.time()
            if self._greeted and not self._writer.is_closing():
                self._quiet_beats += 1
        self.problem = (
            f"The sandbox was silent for {SILENT_BEATS * BEAT_SECONDS:g} s, so it was given up. "
            "Its machine is down, overloaded or cut off from this server."
        )

    async def _ask_when_late(self) -> None:
        """Docker may leave the stream of a killed container open."""
        while self._quiet_beats < _LATE_BEATS or not await self._has_ended():
            await asyncio.sleep(BEAT_SECONDS / 2)
        self.stream.close()
        await self._channel.closed.wait()

    async def _send(self, kind: bytes, count: int, data: bytes = b"") -> None:
        async with self._sending:
            await self.stream.write(HEADER.pack(kind, count) + data)

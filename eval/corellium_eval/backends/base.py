"""The seam between the front, which an arm takes for its tenant, and what answers behind it."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Protocol

from starlette.websockets import WebSocket

from corellium_eval.tasks.model import Task
from corellium_eval.transcript import State

NO_ANSWER = 0
"""The status of a request whose connection broke."""
ORIGIN_MARK = "ws://front.invalid"
"""Stands in a reply for the front's own origin, which differs from run to run."""

Frame = str | bytes


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    """The path and query, as sent."""
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    authorized: bool = True


@dataclass(frozen=True)
class Response:
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""


class Stage(Protocol):
    """A tenant as one attempt finds it."""

    misses: list[str]

    async def answer(self, request: Request) -> Response: ...

    async def converse(self, target: str, socket: WebSocket) -> None:
        """Accepts or refuses the socket, and returns when either side has closed it."""

    async def finish(self) -> State:
        """Called once, when the agent is done."""


class Backend(Protocol):
    @property
    def name(self) -> str: ...

    def stage(self, task: Task, attempt_name: str) -> AbstractAsyncContextManager[Stage]: ...


async def receive(socket: WebSocket) -> Frame | None:
    """The next frame, or None once the peer has gone."""
    message = await socket.receive()
    frame: Frame | None = message["text"] if message.get("text") is not None else message.get("bytes")
    return frame


async def send(socket: WebSocket, frame: Frame) -> None:
    await (socket.send_text(frame) if isinstance(frame, str) else socket.send_bytes(frame))


async def accept(socket: WebSocket) -> None:
    await socket.accept(next(iter(socket.scope["subprotocols"]), None))

"""Collects what passes between an arm and a live tenant."""

import time
from dataclasses import dataclass, field

from corellium_eval.backends.base import Frame, Request, Response
from corellium_eval.backends.recording import (
    Exchange,
    Message,
    Payload,
    Recording,
    Reply,
    frame_id,
    frame_key,
    open_key,
    request_key,
)
from corellium_eval.backends.stand_ins import StandIns
from corellium_eval.tasks.model import Task
from corellium_eval.transcript import State


@dataclass
class Recorder:
    exchanges: list[Exchange] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    _start: float = field(default_factory=time.monotonic)

    def now(self) -> float:
        return time.monotonic() - self._start

    def exchange(self, request: Request, response: Response, began: float) -> None:
        self.exchanges.append(
            Exchange(
                key=request_key(request),
                status=response.status,
                headers=response.headers,
                payload=Payload.of_body(response.body),
                began=began,
                ended=self.now(),
            )
        )

    def recording(self, task: Task, state: State, stand_ins: StandIns) -> Recording:
        """Scrubs again, because a credential may turn up in a log before the reply that names it as one."""
        for exchange in self.exchanges:
            exchange.payload = stand_ins.scrub(exchange.payload)
        for reply in (reply for message in self.messages for reply in message.replies):
            reply.payload = reply.payload and stand_ins.scrub(reply.payload)
        return Recording(
            task=task.id,
            task_version=task.version,
            exchanges=self.exchanges,
            messages=self.messages,
            state=state,
        )


class SocketLog:
    """One socket. A frame from the tenant belongs to the last frame sent with its id, or else the last sent."""

    def __init__(self, recorder: Recorder, target: str, refused: int | None = None) -> None:
        self._recorder = recorder
        self._target = target
        self._causes: dict[int | None, tuple[Message, float]] = {}
        self._add(Message(key=open_key(target), refused=refused), None)

    def sent(self, frame: Frame) -> None:
        self._add(Message(key=frame_key(self._target, frame)), frame_id(self._target, frame))

    def received(self, frame: Frame | None) -> None:
        id = None if frame is None else frame_id(self._target, frame)
        message, sent_at = self._causes.get(id, self._causes[None])
        payload = None if frame is None else Payload.of_frame(frame)
        message.replies.append(Reply(delay=self._recorder.now() - sent_at, payload=payload))

    def _add(self, message: Message, id: int | None) -> None:
        self._recorder.messages.append(message)
        self._causes[id] = self._causes[None] = (message, self._recorder.now())

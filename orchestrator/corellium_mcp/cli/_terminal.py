"""Questions on the terminal itself, and never on stdin, where a program could answer."""

import asyncio
import contextlib
import termios
from collections.abc import Iterator
from typing import BinaryIO

from corellium_bridge._questions import Answer
from corellium_mcp.confirmation import readable
from corellium_mcp.runs._asking import Question

_ANSWERS: dict[str, Answer] = {"y": "yes", "yes": "yes", "a": "yes to the rest", "all": "yes to the rest"}


class Terminal:
    def __init__(self, tty: BinaryIO) -> None:
        self._tty = tty

    def confirm(self, code: str) -> Answer:
        self._say(f"{readable(code).rstrip()}\n\nLet this script delete, restore or change access? [y/N] ")
        return "yes" if self._read() == "yes" else "no"

    async def put(self, question: Question) -> Answer:
        # What was typed ahead answers nothing that the person has seen.
        termios.tcflush(self._tty, termios.TCIFLUSH)
        self._say(f"\n{question.text}\n[y]es, [N]o, or yes to [a]ll of these in this run: ")
        loop, typed = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._tty, typed.set)
        try:
            await typed.wait()
        finally:
            loop.remove_reader(self._tty)
        return self._read()

    def _say(self, text: str) -> None:
        data = text.encode()
        while data:
            data = data[self._tty.write(data) :]

    def _read(self) -> Answer:
        try:
            line = self._tty.readline()
        except OSError:
            line = b""
        return _ANSWERS.get(line.decode(errors="replace").strip().lower(), "no") if line else "unanswered"


@contextlib.contextmanager
def open_terminal() -> Iterator[Terminal | None]:
    with contextlib.ExitStack() as opened:
        try:
            terminal = Terminal(opened.enter_context(open("/dev/tty", "r+b", buffering=0)))  # noqa: PTH123
        except OSError:
            terminal = None
        yield terminal

"""The small programs beside this file. Each runs in a pod by an exec of its own, out of the script's reach."""

import asyncio
import functools
import json
from pathlib import Path
from typing import Any

from corellium_mcp.sandbox.base import SandboxUnavailable
from corellium_mcp.sandbox.kubernetes import _advice as advice
from corellium_mcp.sandbox.kubernetes._exec import PodStream
from corellium_mcp.sandbox.kubernetes._pod import Pod

# `eval` has every permission, and /proc needs them all.
_DENO_EVAL = ("deno", "eval", "--quiet", "--no-config", "--no-lock", "--ext=js")
_ANSWER_SECONDS = 60
_ANSWER_BYTES = 4096


class Program:
    """It answers each byte of input with a line of JSON."""

    def __init__(self, stream: PodStream) -> None:
        self._stream = stream
        self._turn = asyncio.Lock()

    @classmethod
    async def start(cls, pod: Pod, file: str, *arguments: str) -> "Program":
        return cls(await pod.exec([*_DENO_EVAL, _source(file), *arguments]))

    async def ask(self, seconds: float = _ANSWER_SECONDS) -> Any:
        """Raises SandboxUnavailable. After that, or being cancelled, it answers no more."""
        async with self._turn:
            try:
                async with asyncio.timeout(seconds):
                    await self._stream.write(b"?")
                    return json.loads(await self._line())
            except BaseException as error:
                self.close()
                if isinstance(error, TimeoutError | ValueError):
                    raise SandboxUnavailable(advice.not_examined(self._stream.stderr.strip())) from error
                raise

    def close(self) -> None:
        self._stream.close()

    async def _line(self) -> bytes:
        line = b""
        while not line.endswith(b"\n") and len(line) < _ANSWER_BYTES and (more := await self._stream.read()):
            line += more
        return line


@functools.cache
def _source(file: str) -> str:
    return Path(__file__).with_name(file).read_text("utf-8")

"""A program in a pod, over the WebSocket of Kubernetes' exec. Each message's first byte names its stream."""

import asyncio
import json
from contextlib import suppress

import aiohttp

from corellium_bridge.config import KIB
from corellium_mcp.sandbox._exec import STDERR_BYTES

PROTOCOL = "v4.channel.k8s.io"
_STDIN, _STDOUT, _STDERR, _STATUS = b"\0", b"\1", b"\2", b"\3"
_MESSAGE_BYTES = 256 * KIB
_GOODBYE_SECONDS = 1


class PodStream:
    """An ExecStream."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self.was_cut = False
        """Whether it ended unasked, with no word of how the program did."""
        self._socket = socket
        self._stderr = b""
        self._status: bytes | None = None
        self._closing: asyncio.Task[None] | None = None

    async def read(self) -> bytes:
        with suppress(aiohttp.ClientError, OSError):
            while (message := await self._socket.receive()).type is aiohttp.WSMsgType.BINARY:
                stream, data = message.data[:1], bytes(message.data[1:])
                if stream == _STDOUT and data:
                    return data
                if stream == _STDERR:
                    self._stderr = (self._stderr + data)[-STDERR_BYTES:]
                elif stream == _STATUS and data:
                    self._status = data
        self.was_cut |= self._status is None and self._closing is None
        return b""

    async def write(self, data: bytes) -> None:
        with suppress(aiohttp.ClientError, OSError):
            for start in range(0, len(data), _MESSAGE_BYTES):
                await self._socket.send_bytes(_STDIN + data[start : start + _MESSAGE_BYTES])

    def close(self) -> None:
        self._closing = self._closing or asyncio.create_task(self._say_goodbye())

    async def aclose(self) -> None:
        self.close()
        assert self._closing
        await asyncio.wait([self._closing])

    async def exit_status(self) -> int | None:
        match self._outcome():
            case {"status": "Success"}:
                return 0
            case {"details": {"causes": [{"reason": "ExitCode", "message": str(code)}]}}:
                return int(code)
        return None

    @property
    def stderr(self) -> str:
        """Or else the kubelet's word on why the program did not run."""
        return self._stderr.decode(errors="replace") or str(self._outcome().get("message", ""))

    def _outcome(self) -> dict[str, object]:
        try:
            return dict(json.loads(self._status or b"{}"))
        except (ValueError, TypeError):
            return {}

    async def _say_goodbye(self) -> None:
        with suppress(TimeoutError):  # Being cancelled drops the connection.
            async with asyncio.timeout(_GOODBYE_SECONDS):
                await self._socket.close()

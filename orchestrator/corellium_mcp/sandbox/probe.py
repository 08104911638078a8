"""Runs a script in a sandbox with no bridge behind it, to examine the sandbox alone."""

import asyncio
import json
from dataclasses import dataclass, field
from typing import Any

from corellium_mcp.sandbox.base import Guest, Sandbox

PATIENCE_SECONDS = 90


@dataclass
class Outcome:
    result: Any = None
    error: str | None = None
    logs: list[str] = field(default_factory=list)


class _Listener:
    """Stands in for a session. It answers each call with the call's own `path`."""

    def __init__(self, guest: Guest) -> None:
        self.outcome = Outcome()
        self.done = False
        self.over = asyncio.Event()
        self._channel = guest.channel

    async def receive(self, header: dict[str, Any], payload: bytes, size: int) -> None:
        if "id" in header:
            await self._channel.send({"id": header["id"], "type": "value", "value": header.get("path")})
        elif header.get("op") == "log":
            self.outcome.logs.append(str(header.get("text")))
        elif header.get("op") == "done":
            self.outcome.result = json.loads(payload or b"null")
            self.outcome.error = header.get("error")
            self.done = True
            self.over.set()


async def probe(sandbox: Sandbox, code: str) -> Outcome:
    """Raises SandboxUnavailable."""
    guest = await sandbox.start()
    try:
        return await probe_guest(guest, code)
    finally:
        await guest.destroy()


async def probe_guest(guest: Guest, code: str) -> Outcome:
    listener = _Listener(guest)
    guest.watch_limits()
    guest.channel.bind(listener, listener.over.set)
    await guest.channel.send({"op": "run", "code": code, "dryRun": False, "api": {}})
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            await listener.over.wait()
    except TimeoutError:
        return Outcome(error=f"It was still running after {PATIENCE_SECONDS} s.", logs=listener.outcome.logs)
    if not listener.done:
        listener.outcome.error = await guest.explain_exit()
    return listener.outcome

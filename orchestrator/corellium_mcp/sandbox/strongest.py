"""The strongest level that works. For the demo only: with a real tenant nothing falls back by itself."""

import asyncio
import logging
from collections.abc import Sequence

from corellium_mcp.sandbox.base import Guest, Sandbox, SandboxUnavailable

log = logging.getLogger(__name__)


class Strongest:
    def __init__(self, strongest_first: Sequence[Sandbox]) -> None:
        self._candidates = strongest_first
        self._chosen: Sandbox | None = None
        self._choosing = asyncio.Lock()

    async def start(self) -> Guest:
        async with self._choosing:
            if (chosen := self._chosen) is None:
                return await self._choose()
        try:
            return await chosen.start()
        except SandboxUnavailable:
            self._chosen = None
            async with self._choosing:
                return await self._choose()

    async def _choose(self) -> Guest:
        problems = []
        for candidate in self._candidates:
            try:
                guest = await candidate.start()
            except SandboxUnavailable as problem:
                log.info("Trying a weaker sandbox: %s", problem)
                problems.append(str(problem))
            else:
                self._chosen = candidate
                return guest
        raise SandboxUnavailable("\n".join(dict.fromkeys(problems)))

    async def aclose(self) -> None:
        await asyncio.gather(*(candidate.aclose() for candidate in self._candidates))

"""The soak's scripts, each with writes that no other has, and the client that sees one through."""

import asyncio
import contextlib
import itertools
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from mcp.shared.exceptions import MCPError

from corellium_eval.bench._caller import Caller
from corellium_eval.team._checks import Job, Reply, Write
from corellium_eval.team._replicas import Member
from corellium_mcp.runs._wording import STARTED_NOTHING
from corellium_sim import Tenant

GIVE_UP_SECONDS = 150
_RETRY_SECONDS = 0.5

Step = str | int
"""`write`, `delete` (the last file written, which needs approval), `save` (an artifact), or milliseconds."""


@dataclass(frozen=True)
class Kind:
    name: str
    steps: Sequence[Step]
    wait_ms: int = 30_000
    breaks: bool = False
    """Its stream breaks once its first write has arrived."""
    weight: int = 1


KINDS = (
    Kind("quick", ["write"], weight=3),
    Kind("steps", ["write", 400, "write", 400, "write", 400, "write"], weight=3),
    Kind("polled", ["write", 1500, "write"], wait_ms=300, weight=2),
    Kind("artifact", ["write", "save", 300, "write"], weight=3),
    Kind("approval", ["write", "delete", "write"], weight=2),
    Kind("broken", ["write", 3000, "write"], breaks=True, weight=2),
)


class Jobs:
    def __init__(self, tenant: Tenant) -> None:
        self.all: list[Job] = []
        self._tenant = tenant
        self._files = f"/v1/instances/{tenant.device('android-lab').id}/agent/v1/file/device/"
        self._numbers = itertools.count(1)

    def arrivals(self) -> list[tuple[Write, str]]:
        return [
            ((each.method, each.path), each.headers.get("authorization", "").removeprefix("Bearer "))
            for each in list(self._tenant.requests)
            if each.method != "GET"
        ]

    def under_way(self, within: float = 0) -> list[Job]:
        """Now, or at some time in so many seconds before."""
        return [job for job in self.all if job.ended is None or job.ended > time.monotonic() - within]

    async def arrival_of(self, write: Write) -> None:
        while all(write != arrived for arrived, _ in self.arrivals()):
            await asyncio.sleep(0.05)

    def add(self, member: Member, kind: Kind) -> tuple[Job, dict[str, Any]]:
        """A job, and the arguments of its call."""
        job = Job(f"{kind.name}-{next(self._numbers)}", member.token, [])
        lines = []
        for number, step in enumerate(kind.steps):
            if step == "write":
                path = self._files + quote(f"/data/local/tmp/{job.name}.{number}", safe="")
                job.writes.append(("PUT", path))
                lines.append(f'await corellium.put("{path}", "x");')
            elif step == "delete":
                job.writes.append(("DELETE", path))
                lines.append(f'await corellium.del("{path}");')
            elif step == "save":
                lines.append(f'await artifacts.save("{job.name}", "{job.name}");')
            else:
                lines.append(f"await sleep({step});")
        self.all.append(job)
        flags = {"wait_ms": kind.wait_ms, "allow_destructive": "delete" in kind.steps}
        return job, {"code": "\n".join(lines), **flags}

    async def break_off(self, job: Job, arguments: dict[str, Any], caller: Caller) -> None:
        """Makes the call, and closes its stream while the run is under way."""
        call = asyncio.create_task(attempt(job, arguments, caller))
        arrival = asyncio.create_task(self.arrival_of(job.writes[0]))
        await asyncio.wait([call, arrival], return_when=asyncio.FIRST_COMPLETED)
        job.repeats += call.cancel()
        arrival.cancel()
        await asyncio.wait([call, arrival])


async def see_through(job: Job, arguments: dict[str, Any], caller: Caller) -> None:
    """Sends the call until a reply names a run, and then asks after that run until it has ended."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(GIVE_UP_SECONDS):
            while not job.replies or job.replies[-1]["status"] == "running":
                again = {"run_id": job.replies[-1]["run_id"]} if job.replies else arguments
                if not await attempt(job, again, caller):
                    await asyncio.sleep(_RETRY_SECONDS)
    job.ended = time.monotonic()


async def attempt(job: Job, arguments: dict[str, Any], caller: Caller) -> bool:
    """Whether a reply named a run. One that asks for the call again does not count."""
    try:
        reply = await caller.call(**arguments)
    except MCPError as error:
        reply = {"error": str(error)}
    if reply.get("run_id") and not reply.get("error", "").startswith(STARTED_NOTHING):
        job.replies.append(reply)
        return True
    job.last_error = reply["error"]
    job.repeats += not job.replies
    return False


async def unreadable_artifacts(replies: Sequence[Reply], caller: Caller) -> list[str]:
    """Of those that the caller's replies name. Each holds its own name."""
    names = {each["path"]: each["name"] for reply in replies for each in reply["artifacts"]}
    if not names:
        return []
    faults: list[str] = await caller.result_of(f"""
        const faults = [];
        for (const [path, name] of Object.entries({json.dumps(names)})) {{
          const text = await artifacts.text(path).catch((error) => error.message);
          if (text !== name) faults.push(`The artifact ${{path}} gave: ${{text}}`);
        }}
        return faults.slice(0, 10);""")
    return faults

"""What the benchmark's people do: a steady trickle of empty runs, and one person's floods."""

import asyncio
import itertools
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from mcp.shared.exceptions import MCPError

from corellium_eval.bench._caller import Caller
from corellium_eval.bench.model import milliseconds
from corellium_eval.bench.starting import EMPTY
from corellium_eval.errors import EvalError

GIVE_UP_SECONDS = 60
FLOOD_CALLS_AT_ONCE = 24
"""For each replica: more than it has run slots."""
# The flooder shares a process with those who are being timed.
_PAUSE_AFTER_REFUSAL = 0.5


@dataclass
class Timings:
    samples: list[float] = field(default_factory=list)
    """In milliseconds. A run that fails counts with the time that it took to."""
    errors: Counter[str] = field(default_factory=Counter)

    async def add_run(self, caller: Caller, code: str = EMPTY) -> None:
        self.samples.append(await milliseconds(self._run(caller, code)))

    async def _run(self, caller: Caller, code: str) -> None:
        try:
            async with asyncio.timeout(GIVE_UP_SECONDS):
                if (result := await caller.result_of(code)) != 1:
                    self.errors[f"The result was {result!r}."] += 1
        except (EvalError, MCPError) as error:
            self.errors[str(error)] += 1
        except TimeoutError:
            self.errors[f"No result in {GIVE_UP_SECONDS} s."] += 1


async def trickle(callers: Sequence[Caller], rounds: int, period: float, seed: int) -> Timings:
    """Each runs once in a period, at a moment of their own. A slow answer does not put off the next run."""
    timings, began, chance = Timings(), time.monotonic(), random.Random(seed)
    phases = sorted((chance.random(), number) for number in range(len(callers)))
    async with asyncio.TaskGroup() as runs:
        for turn, (phase, number) in itertools.product(range(rounds), phases):
            await asyncio.sleep(began + (turn + phase) * period - time.monotonic())
            runs.create_task(timings.add_run(callers[number]))
    return timings


@asynccontextmanager
async def flood(callers: Sequence[Caller], script: str, wait_ms: int) -> AsyncIterator[Counter[str]]:
    """One person's runs, as many as they can start, counted by first status. Those left are cancelled."""
    outcomes: Counter[str] = Counter()
    numbers = itertools.count()
    unfinished: list[tuple[Caller, str]] = []
    under_way, over = asyncio.Event(), asyncio.Event()

    async def keep_calling(caller: Caller) -> None:
        while not over.is_set():
            try:
                # Numbered, or the service would take one for a repeat of another.
                reply = await caller.call(code=f"{script} // {next(numbers)}", wait_ms=wait_ms)
            except MCPError:
                reply = {}
            outcomes[status := reply["status"] if reply.get("run_id") else "refused"] += 1
            under_way.set()
            if status == "running":
                unfinished.append((caller, reply["run_id"]))
            elif status != "done":
                await asyncio.sleep(_PAUSE_AFTER_REFUSAL)

    async with asyncio.TaskGroup() as calls:
        for caller in list(callers) * FLOOD_CALLS_AT_ONCE:
            calls.create_task(keep_calling(caller))
        await under_way.wait()
        yield outcomes
        over.set()
    # Newest first, so that none that is queued gets to start.
    for caller, run_id in reversed(unfinished):
        await caller.finish(await caller.call(run_id=run_id, cancel=True))

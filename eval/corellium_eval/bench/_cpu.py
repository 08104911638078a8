"""The processor time that one run costs the machine, from its sandbox's start to its removal.

Most of it is spent outside the server: in the engine, its shims, gVisor and the kernel. No one process or
control group holds all of that, so this reads the whole machine's busy time, between two moments of rest.
"""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable
from functools import partial

import psutil

from corellium_eval.bench.baselines import docker_run
from corellium_eval.bench.model import OURS, Plan, Result, Series, Verdict
from corellium_eval.bench.servers import corellium, simulator
from corellium_eval.bench.starting import EMPTY
from corellium_eval.errors import EvalError
from corellium_mcp.sandbox.docker._api import connect
from corellium_mcp.sandbox.docker._image import ensure_image

_BATCHES = 5
_REST_SECONDS = 0.5
_REST_BUSY_SECONDS = 0.05
_PATIENCE_SECONDS = 60


async def cpu_for_a_run(plan: Plan) -> Result:
    with connect() as docker:
        image = ensure_image(docker, None)
    await docker_run(image)
    runs = max(1, plan.burst_runs // _BATCHES)
    ours, baseline = Series(OURS, "ms", []), Series("docker run", "ms", [])
    with simulator() as tenant:
        async with corellium(tenant, plan.level) as server:
            # A burst makes the pool grow, once. From then on it starts one sandbox for each that it removes.
            for _ in range(2 * runs):
                await server.result_of(EMPTY)
            await _until_rest()
            # In turn, so that a machine that speeds up or slows down does so for both.
            for _ in range(min(_BATCHES, plan.burst_runs)):
                ours.samples.append(await _milliseconds_each(partial(server.result_of, EMPTY), runs))
                baseline.samples.append(await _milliseconds_each(partial(docker_run, image), runs))
    ratio = statistics.mean(ours.samples) / statistics.mean(baseline.samples)
    verdict = Verdict("mean CPU against docker run", ratio, "x", 1.3)
    return Result("CPU for a run, start and teardown included", [ours, baseline], [verdict])


async def _milliseconds_each(run: Callable[[], Awaitable[object]], runs: int) -> float:
    before = _busy_seconds()
    for _ in range(runs):
        await run()
    await _until_rest()
    return (_busy_seconds() - before) * 1000 / runs


async def _until_rest() -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        before = _busy_seconds()
        await asyncio.sleep(_REST_SECONDS)
        if _busy_seconds() - before < _REST_BUSY_SECONDS:
            return
    raise EvalError(
        f"The machine did not come to rest within {_PATIENCE_SECONDS} s. This measure counts all that it "
        "does, so stop other work first."
    )


def _busy_seconds() -> float:
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system + times.irq + times.softirq)

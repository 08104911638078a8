"""What a pod a run costs, on the cluster that the environment names, beside Docker's gVisor level."""

import asyncio
import json
import os
import subprocess
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from corellium_bridge.config import MIB, Tenant
from corellium_eval.bench import servers
from corellium_eval.bench._cpu import _busy_seconds
from corellium_eval.bench.calling import _calls_script
from corellium_eval.bench.model import OURS, Plan, Result, Series, Verdict, milliseconds
from corellium_eval.bench.starting import EMPTY
from corellium_eval.errors import EvalError

_NEEDED = ("KUBECONFIG", "CORELLIUM_KUBERNETES_NAMESPACE", "CORELLIUM_SANDBOX_IMAGE")
_OPTIONAL = ("CORELLIUM_KUBERNETES_RUNTIME_CLASS", "CORELLIUM_KUBERNETES_POD")
_DOCKER = "Docker's gVisor level"
# A cluster is never at rest, and a pod's start has quiet moments. So these are fixed times.
_POD_REFILL_SECONDS, _DOCKER_REFILL_SECONDS = 3.5, 1
_REMOVAL_SECONDS = 3
_CALLERS = 8
_QUIET_CORES = 0.5
_STATISTICS_SECONDS = 60


async def from_the_pool(plan: Plan) -> Result:
    empty = Series(OURS, "ms", []), Series(_DOCKER, "ms", [])
    calls = Series("a call, in a pod", "ms a call", []), Series("a call, in Docker", "ms a call", [])
    with servers.simulator() as tenant:
        async with _server(tenant, pool_size=2) as pods, servers.corellium(tenant, "gvisor") as docker:
            await asyncio.sleep(_POD_REFILL_SECONDS)
            turns = (pods, _POD_REFILL_SECONDS), (docker, _DOCKER_REFILL_SECONDS)
            for script, divisor, count, pair in (
                (EMPTY, 1, max(2, plan.paced_runs // 4), empty),
                (_calls_script(plan.calls), plan.calls, plan.slow_repeats, calls),
            ):
                # In turn, so that a machine that speeds up or slows down does so for both.
                for _ in range(count):
                    for series, (server, refill) in zip(pair, turns, strict=True):
                        series.samples.append(await milliseconds(server.result_of(script)) / divisor)
                        await asyncio.sleep(refill)
    verdict = Verdict("time against Docker's gVisor level", empty[0].median / empty[1].median, "x", 3)
    return Result("Empty run in a pod from the pool, and a call", [*empty, *calls], [verdict])


async def cold(plan: Plan) -> Result:
    runs, samples = max(_CALLERS, plan.burst_runs // 2) // _CALLERS, []
    with servers.simulator() as tenant:
        async with _server(tenant, pool_size=0) as server:

            async def keep_calling() -> None:
                for _ in range(runs):
                    await server.result_of(EMPTY)

            for _ in range(2 * plan.slow_repeats):
                samples.append(await milliseconds(server.result_of(EMPTY)))
            await asyncio.sleep(_REMOVAL_SECONDS)
            rested = _Reading.of(server)
            await asyncio.sleep(plan.idle_seconds / 2)
            before = _Reading.of(server)
            elapsed = await milliseconds(asyncio.gather(*(keep_calling() for _ in range(_CALLERS))))
            await asyncio.sleep(_REMOVAL_SECONDS)
            after = _Reading.of(server)
    count = runs * _CALLERS
    at_rest = (before.machine - rested.machine) / (before.time - rested.time)
    machine = after.machine - before.machine - at_rest * (after.time - before.time)
    series = [
        Series("a cold pod", "ms", samples),
        Series("the server's CPU for a run", "ms", [(after.server - before.server) * 1000 / count]),
        Series(f"{_CALLERS} callers at once", "runs a second", [count * 1000 / elapsed]),
    ]
    # Other work on the machine would make this figure meaningless.
    quiet = Verdict("the machine's load between runs, to count its CPU", at_rest, " cores", _QUIET_CORES)
    if quiet.met:
        series.append(Series("this machine's CPU for a run", "ms", [machine * 1000 / count]))
    return Result("A pod started for each run", series, [quiet])


async def idle(plan: Plan) -> Result:
    with servers.simulator() as tenant:
        async with _server(tenant, pool_size=2):
            await asyncio.sleep(2 * _POD_REFILL_SECONDS)
            before = await _statistics_after(time.time())
            after = await _statistics_after(max(map(_taken_at, before.values())) + plan.idle_seconds / 2)
    if before.keys() != after.keys():
        raise EvalError("The pool's members changed while it was idle.")
    memory, cpu = Series("memory", "MiB", []), Series("CPU", "% of a core", [])
    for name, pod in after.items():
        used = pod["cpu"]["usageCoreNanoSeconds"] - before[name]["cpu"]["usageCoreNanoSeconds"]
        cpu.samples.append(used / 1e7 / (_taken_at(pod) - _taken_at(before[name])))
        memory.samples.append(pod["memory"]["workingSetBytes"] / MIB)
    return Result("A waiting pod", [memory, cpu], [])


@dataclass(frozen=True)
class _Reading:
    """Seconds: on the clock, and of CPU."""

    time: float
    machine: float
    server: float

    @classmethod
    def of(cls, server: servers.Server) -> "_Reading":
        return cls(time.monotonic(), _busy_seconds(), sum(server.process.cpu_times()[:2]))


@asynccontextmanager
async def _server(tenant: Tenant, pool_size: int) -> AsyncIterator[servers.Server]:
    if missing := [name for name in _NEEDED if name not in os.environ]:
        raise EvalError(f"The measures of pods need a cluster. Set {', '.join(missing)}.")
    with servers.server_folder() as folder:
        environment = servers.corellium_environment(tenant, "gvisor", folder)
        environment |= {name: os.environ[name] for name in (*_NEEDED, *_OPTIONAL) if name in os.environ}
        environment |= {"CORELLIUM_SANDBOX": "kubernetes", "CORELLIUM_POOL_SIZE": str(pool_size)}
        async with servers.launch(servers.corellium_command(), environment, folder) as server:
            # After the pool has filled, or this run would make it grow.
            await asyncio.sleep(pool_size * _POD_REFILL_SECONDS)
            await server.result_of('await corellium.get("/v1/projects")')
            yield server


async def _statistics_after(moment: float) -> dict[str, Any]:
    """The kubelets' figures for the namespace's pods. They are renewed every ten seconds or so."""
    namespace = os.environ["CORELLIUM_KUBERNETES_NAMESPACE"]
    for _ in range(_STATISTICS_SECONDS):
        pods = _get(f"/api/v1/namespaces/{namespace}/pods?fieldSelector=status.phase=Running")["items"]
        names = {pod["metadata"]["name"] for pod in pods}
        found = {
            pod["podRef"]["name"]: pod
            for node in {pod["spec"]["nodeName"] for pod in pods}
            for pod in _get(f"/api/v1/nodes/{node}/proxy/stats/summary")["pods"]
            if pod["podRef"]["name"] in names and "cpu" in pod and _taken_at(pod) > moment
        }
        if names and found.keys() == names:
            return found
        await asyncio.sleep(1)
    raise EvalError("The kubelets gave no fresh statistics for the waiting pods.")


def _taken_at(statistics: dict[str, Any]) -> float:
    return datetime.fromisoformat(statistics["cpu"]["time"]).timestamp()


def _get(path: str) -> Any:
    try:
        return json.loads(subprocess.check_output(["kubectl", "get", "--raw", path]))
    except (OSError, subprocess.CalledProcessError) as error:
        raise EvalError(f"This measure needs kubectl, and the right to read nodes/proxy: {error}") from error

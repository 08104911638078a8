"""How long a search waits while another run of the same server is at its worst."""

import asyncio
import fcntl
import json
from collections.abc import Callable, Coroutine
from typing import Any

from corellium_eval.bench.model import Plan, Result, Series, Verdict, milliseconds
from corellium_eval.bench.servers import Server, corellium, simulator
from corellium_eval.errors import EvalError

_QUERY = "take a snapshot of a device"
_PAUSE_SECONDS = 0.01
_BOUND_MS = 100
_ROW_BYTES = 100
_WRITE = 'await (await corellium.instances.find("iphone-spare")).rename("iphone-spare")'


async def search_beside_a_neighbour(plan: Plan) -> Result:
    size = plan.result_mb * 1_000_000
    row = '{ id: `device-${n}`.padEnd(36, "0"), state: "on", tags: ["a", "b"], size: n, ok: true }'
    rows = f"return Array.from({{ length: {size // _ROW_BYTES} }}, (_, n) => ({row}))"
    save = f'for (let n = 0; n < {plan.artifacts}; n++) await artifacts.save(`${{n}}.txt`, "x")'
    with simulator() as tenant:
        async with corellium(tenant, plan.level) as server:
            await server.search(_QUERY)
            reply = await server.finish(await server.call(code=save))
            read = (
                f"for (let n = 0; n < {plan.artifacts}; n++) "
                f"await artifacts.text({json.dumps(reply['run_id'])} + `/${{n}}.txt`)"
            )
            neighbours: dict[str, Callable[[], Coroutine[Any, Any, object]]] = {
                "alone": lambda: asyncio.sleep(1),
                f"{plan.result_mb} MB of rows": lambda: server.result_of(rows),
                f"{plan.result_mb} MB of text": lambda: server.result_of(
                    f'return "a word ".repeat({size // 7})'
                ),
                f"{plan.artifacts} artifacts read": lambda: server.result_of(read),
                "the audit lock held": lambda: _write_under_a_held_lock(server),
            }
            series = [Series(label, "ms", []) for label in neighbours]
            for each in series * plan.slow_repeats:
                await server.settle()
                each.samples.extend(await _searches_during(server, neighbours[each.label]()))
    verdicts = [Verdict(f"slowest, {each.label}", max(each.samples), " ms", _BOUND_MS) for each in series[1:]]
    return Result("A search beside a busy run", series, verdicts)


async def _searches_during(server: Server, work: Coroutine[Any, Any, object]) -> list[float]:
    neighbour, samples = asyncio.create_task(work), []
    while not neighbour.done():
        samples.append(await milliseconds(server.search(_QUERY)))
        await asyncio.sleep(_PAUSE_SECONDS)
    await neighbour
    return samples


async def _write_under_a_held_lock(server: Server) -> None:
    with server.audit_log.open() as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        reply = await server.call(code=_WRITE)
    if "locked" not in reply.get("error", ""):
        raise EvalError(f"The write did not wait on the audit log's lock: {reply}")

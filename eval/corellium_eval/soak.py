"""`corellium-eval soak`: many mixed runs through real MCP, with faults, then a search for leaks."""

import asyncio
import json
import random
import re
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import click

from corellium_bridge import audit
from corellium_bridge.config import MIB
from corellium_eval.bench.servers import (
    Server,
    corellium_command,
    corellium_environment,
    launch,
    server_folder,
    simulator,
)
from corellium_mcp.settings.model import LEVELS, Level

MARK = re.compile(r"soak-\d+-mark")
INJECTED = "an injected fault"
LIMITS = {"CORELLIUM_MAX_MEMORY_BYTES": str(384 * MIB)}
POOL_AT_MOST = 8
# Kept-alive connections to Docker and to the tenant come and go. One leak in ten runs would still show.
DESCRIPTOR_SLACK = 40
MEMORY_SLACK = 32 * MIB


@dataclass(frozen=True)
class Kind:
    name: str
    weight: int
    script: str
    """It finds `mark`, which no other run has, already defined and logged."""
    status: str = "done"
    error: str = ""
    timeout_ms: int = 600_000


def _calling(calls: str) -> str:
    """A script that may fail by an injected fault, and in no other way."""
    return f"""
        const phone = async () => await corellium.instances.find("iphone-lab");
        try {{ {calls} }} catch (error) {{
          throw error.kind === "unreachable" || [429, 502].includes(error.status) ? "{INJECTED}" : error;
        }}
        return mark;"""


KINDS = (
    Kind("compute", 20, "const kept: string = mark; return kept;"),
    Kind("reads", 25, _calling('await Promise.all([1, 2, 3, 4].map(() => corellium.get("/v1/projects")));')),
    Kind("screenshot", 10, _calling("await (await phone()).screenshot();")),
    Kind("write", 10, _calling("await (await phone()).tap(10, 10);")),
    Kind("artifact", 10, "return await artifacts.text(await artifacts.save(`${mark}.txt`, mark));"),
    Kind("blocked", 5, "await corellium.del(`/v1/instances/${mark}`);", "failed", "allow_destructive"),
    Kind("throw", 6, "throw new Error(mark);", "failed", "soak-"),
    Kind("timeout", 3, "await sleep(600_000);", "timeout", timeout_ms=12_000),
    Kind("spin", 1, "for (;;);", "timeout", timeout_ms=12_000),
    Kind("cancel", 5, "await sleep(600_000);", "cancelled"),
    Kind("abandon", 3, "await sleep(600_000);", "abandoned"),
    Kind(
        "memory",
        2,
        "for (const held = []; ; ) held.push(new Uint8Array(2 ** 24).fill(1));",
        "failed",
        "memory",
    ),
)


@dataclass(frozen=True)
class Holdings:
    sandboxes: int
    folders: int
    descriptors: int
    memory_bytes: int


def faults_in(kind: Kind, mark: str, reply: dict[str, Any]) -> Iterator[str]:
    if strangers := set(MARK.findall(json.dumps(reply))) - {mark}:
        yield f"holds another run's {', '.join(sorted(strangers))}"
    error = reply.get("error") or ""
    if reply["status"] == "failed" and INJECTED in error.partition("\n")[0]:
        return
    if reply["status"] != kind.status or kind.error not in error:
        yield f"ended as {reply['status']}, not {kind.status}: {error}"
    elif reply["ok"] and (reply["result"] != mark or reply["logs"] != [mark]):
        yield f"gave {reply['result']!r} and logged {reply['logs']!r}"


def leaks_between(warm: Holdings, last: Holdings, folders_each: int) -> Iterator[str]:
    if last.sandboxes > POOL_AT_MOST or last.folders != last.sandboxes * folders_each:
        yield f"{last.sandboxes} sandboxes and {last.folders} folders remain, which no pool accounts for"
    if last.descriptors > warm.descriptors + DESCRIPTOR_SLACK:
        yield f"descriptors grew from {warm.descriptors} to {last.descriptors}"
    if last.memory_bytes > warm.memory_bytes + MEMORY_SLACK:
        yield f"memory grew from {warm.memory_bytes // MIB} to {last.memory_bytes // MIB} MiB"


class Soak:
    def __init__(self, server: Server, level: Level, at_once: int) -> None:
        self.problems: list[str] = []
        self.endings: Counter[str] = Counter()
        self._server = server
        self._level = level
        self._at_once = at_once

    async def run_all(self, runs: list[tuple[int, Kind]]) -> Holdings:
        queue = iter(runs)

        async def work() -> None:
            for number, kind in queue:
                await self._run(number, kind)

        await asyncio.gather(*(work() for _ in range(self._at_once)))
        await self._server.settle()
        process = self._server.process
        folders = len(self._server.socket_folders())
        return Holdings(self.count_sandboxes(), folders, process.num_fds(), process.memory_info().rss)

    def count_sandboxes(self) -> int:
        if self._level != "process":
            return len(self._server.containers())
        return len(self._server.process.children()) if self._server.process.is_running() else 0

    async def _run(self, number: int, kind: Kind) -> None:
        mark = f"soak-{number}-mark"
        reply = await self._reply(kind, f'const mark = "{mark}"; console.log(mark);\n{kind.script}')
        self.problems += [f"Run {number} ({kind.name}) {fault}" for fault in faults_in(kind, mark, reply)]
        self.endings[f"{kind.name}: {reply['status']}"] += 1
        if self.endings.total() % 50 == 0:
            click.echo(f"{self.endings.total()} runs, {len(self.problems)} problems", err=True)

    async def _reply(self, kind: Kind, code: str) -> dict[str, Any]:
        server = self._server
        if kind.status == "abandoned":  # the client gives up, which sends an MCP cancellation
            try:
                return await asyncio.wait_for(server.call(code=code), 3)
            except TimeoutError:
                return {"ok": False, "status": "abandoned"}
        if kind.status == "cancelled":
            reply = await server.call(code=code, wait_ms=3000)
            return await server.finish(await server.call(run_id=reply["run_id"], cancel=True))
        return await server.finish(await server.call(code=code, timeout_ms=kind.timeout_ms))


def choose_runs(count: int, seed: int) -> list[tuple[int, Kind]]:
    """Every kind once, so that a short soak has them all, then by weight."""
    weighted = random.Random(seed).choices(KINDS, [kind.weight for kind in KINDS], k=count)
    return list(enumerate([*KINDS, *weighted][:count]))


async def soak(count: int, at_once: int, level: Level, fault_rate: float, seed: int) -> dict[str, Any]:
    runs, began = choose_runs(count, seed), time.monotonic()
    warm_up = max(count // 5, min(count, len(KINDS)))
    with simulator("--fault-rate", fault_rate) as tenant, server_folder() as folder:
        environment = corellium_environment(tenant, level, folder) | LIMITS
        async with launch(corellium_command(), environment, folder) as server:
            await server.result_of("return 1")
            work = Soak(server, level, at_once)
            warm = await work.run_all(runs[:warm_up])
            last = await work.run_all(runs[warm_up:])
        problems = [*work.problems, *leaks_between(warm, last, folders_each=2 if level == "process" else 1)]
        problems += _leftovers(work, server, folder)
    return {
        "version": 1,
        "runs": count,
        "seconds": round(time.monotonic() - began),
        "endings": dict(sorted(work.endings.items())),
        "after_warm_up": asdict(warm),
        "at_the_end": asdict(last),
        "problems": problems,
    }


def _leftovers(work: Soak, server: Server, folder: Path) -> Iterator[str]:
    sandboxes, folders = work.count_sandboxes(), len(server.socket_folders())
    if sandboxes or folders:
        yield f"{sandboxes} sandboxes and {folders} folders outlived the server"
    if not audit.verify(folder / "audit.jsonl").ok:
        yield "the audit log's chain is broken"


@click.command("soak")
@click.option("--runs", type=click.IntRange(1), default=1000, show_default=True)
@click.option("--at-once", type=click.IntRange(1, 64), default=16, show_default=True)
@click.option("--sandbox", "level", type=click.Choice(LEVELS), default="gvisor", show_default=True)
@click.option(
    "--fault-rate",
    type=click.FloatRange(0, 0.5),
    default=0.02,
    show_default=True,
    help="The share of the tenant's answers that fail.",
)
@click.option("--seed", default=0, show_default=True, help="Decides the order of the runs.")
def command(runs: int, at_once: int, level: Level, fault_rate: float, seed: int) -> None:
    """Do many mixed runs with injected faults, and print a JSON summary.

    Exits with status 1 if a result crosses runs, a run ends wrongly, or anything leaks.
    """
    summary = asyncio.run(soak(runs, at_once, level, fault_rate, seed))
    click.echo(json.dumps(summary, indent=2))
    if summary["problems"]:
        raise SystemExit(1)

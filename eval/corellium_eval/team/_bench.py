"""`corellium-eval team-bench`: a team's load on the shared service, beside stdio on the same machine."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

import corellium_sim
from corellium_bridge.config import Limits, Tenant
from corellium_eval.bench import report
from corellium_eval.bench._caller import Caller
from corellium_eval.bench.cli import _show
from corellium_eval.bench.model import Result, Series, Verdict
from corellium_eval.bench.servers import corellium
from corellium_eval.bench.starting import EMPTY, _one_a_second
from corellium_eval.team._issuer import issuer_server
from corellium_eval.team._load import Timings, flood, trickle
from corellium_eval.team._postgres import postgres_server
from corellium_eval.team._replicas import Deployment, Member, deployment
from corellium_mcp.settings.model import LEVELS, Level
from corellium_sim.records import RequestRecord

SLOWEST_RATIO = 3
STARVED_SECONDS = 10
FLOODS = {"quick": ("return 1", 30_000), "sleeping": ("await sleep(600_000)", 0)}
"""Each one's script and `wait_ms`."""


@dataclass(frozen=True)
class Plan:
    people: int
    rounds: int
    flood_rounds: int
    period: float
    replicas: int
    level: Level
    pool_size: int | None
    baseline_runs: int
    seed: int


def steady_result(plan: Plan, timings: Timings, stdio: list[float]) -> Result:
    shared, alone = Series("shared service", "ms", timings.samples), Series("stdio", "ms", stdio)
    verdicts = [
        Verdict("errors", timings.errors.total(), "", 0),
        Verdict("median against stdio", shared.median / alone.median, "x", SLOWEST_RATIO),
    ]
    title = f"{len(shared.samples)} empty runs by {plan.people} people, each every {plan.period:g} s"
    return Result(title, [shared, alone], verdicts)


def flood_result(name: str, others: Timings, outcomes: Counter[str]) -> Result:
    verdicts = [
        Verdict("the others' errors", others.errors.total(), "", 0),
        Verdict("the others' slowest run", max(others.samples) / 1000, " s", STARVED_SECONDS),
        Verdict("the flooder's runs", outcomes["done"] + outcomes["running"], "", Limits.person_runs, True),
    ]
    counts = ", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items()))
    return Result(
        f"A flood of {name} runs ({counts})", [Series("the others", "ms", others.samples)], verdicts
    )


def tokens_result(members: Sequence[Member], timings: Timings, requests: Iterable[RequestRecord]) -> Result:
    """Each has asked the tenant for a device with their own name."""
    sent = Counter((each.query.get("name"), each.headers.get("authorization")) for each in requests)
    own = sum(sent[member.subject, f"Bearer {member.token}"] == 1 for member in members)
    verdicts = [
        Verdict("errors", timings.errors.total(), "", 0),
        Verdict("people whose call bore their token", own, "", len(members), at_least=True),
        Verdict("other calls", sent.total() - own, "", 0),
    ]
    return Result(
        "A call to the tenant by each, back to back", [Series("run", "ms", timings.samples)], verdicts
    )


@asynccontextmanager
async def _callers(team: Deployment, members: Sequence[Member]) -> AsyncIterator[list[Caller]]:
    """Spread over the replicas, and straight to them: the rig's proxy is no part of the service."""
    async with AsyncExitStack() as stack:
        callers = []
        for number, member in enumerate(members):
            replica = team.replicas[number % len(team.replicas)]
            client = await stack.enter_async_context(team.client(member, replica))
            await client.list_tools()
            callers.append(Caller(client))
        yield callers


async def _stdio_runs(team: Deployment, plan: Plan, count: int) -> list[float]:
    sim = team.sim
    async with corellium(Tenant(sim.origin, sim.token, ca_bundle=sim.ca_bundle), plan.level) as server:
        await server.result_of(EMPTY)
        await server.settle()
        return await _one_a_second(server, count)


async def measure(team: Deployment, plan: Plan, out: Path) -> dict[str, Result]:
    results: dict[str, Result] = {}

    def note(name: str, result: Result, timings: Timings) -> None:
        results[name] = result
        _show(result)
        for error, count in timings.errors.most_common(5):
            click.secho(f"  {count} times: {error}", fg="red")

    members = [team.member(f"person-{number}", enrolled=False) for number in range(plan.people)]
    flooder = team.member("flooder", enrolled=False)
    team.enrol(*members, flooder)
    async with _callers(team, members) as callers, _callers(team, [flooder] * plan.replicas) as flooders:
        for caller in flooders:
            await caller.result_of(EMPTY)
        # Before and after, so that a machine that speeds up or slows down does so for both.
        stdio = await _stdio_runs(team, plan, plan.baseline_runs // 2)
        timings = await trickle(callers, plan.rounds, plan.period, plan.seed)
        stdio += await _stdio_runs(team, plan, plan.baseline_runs - len(stdio))
        note("steady", steady_result(plan, timings, stdio), timings)
        report.write(out, plan, results)  # so that a later failure does not lose the longest part

        timings = Timings()
        team.sim.tenant.requests.clear()
        for member, caller in zip(members, callers, strict=True):
            await timings.add_run(
                caller, f'await corellium.get("/v1/instances?name={member.subject}"); return 1'
            )
        note("tokens", tokens_result(members, timings, team.sim.tenant.requests), timings)

        for name, (script, wait_ms) in FLOODS.items():
            async with flood(flooders, script, wait_ms) as outcomes:
                timings = await trickle(callers, plan.flood_rounds, plan.period, plan.seed)
            note(f"{name} flood", flood_result(name, timings, outcomes), timings)
    report.write(out, plan, results)
    return results


@click.command("team-bench", context_settings={"show_default": True})
@click.option("--people", type=click.IntRange(1), default=50)
@click.option("--period", type=click.FloatRange(0), default=60, help="Seconds between one person's runs.")
@click.option("--rounds", type=click.IntRange(1), default=10, help="Periods of steady load.")
@click.option("--flood-rounds", type=click.IntRange(1), default=1, help="Periods of each flood.")
@click.option("--replicas", type=click.IntRange(1, 8), default=1)
@click.option("--sandbox", "level", type=click.Choice(LEVELS), default="gvisor")
@click.option("--pool-size", type=click.IntRange(0, 64), help="Each replica's, in place of the default.")
@click.option(
    "--baseline-runs", type=click.IntRange(2), default=40, help="Empty runs on stdio, one a second."
)
@click.option("--seed", default=0, help="Decides when in the period each person runs.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    default="eval/reports/team-bench",
    help="The folder for bench.json, bench.md and bench.png.",
)
def command(out: Path, **options: Any) -> None:
    """Put a team's load on the shared service, on PostgreSQL, and then one person's floods. Use an idle machine.

    Exits with status 1 if a target is missed.
    """
    plan = Plan(**options)
    with (
        corellium_sim.serve(corellium_sim.Tenant(delays="instant")) as sim,
        issuer_server() as issuer,
        postgres_server(durable=True) as postgres,
        deployment(
            sim,
            issuer,
            replicas=plan.replicas,
            database_url=postgres.create_database(),
            sandbox=plan.level,
            pool_size=plan.pool_size,
        ) as team,
    ):
        results = asyncio.run(measure(team, plan, out))
    click.echo(f"The table, the chart and every sample are in {out}")
    if not all(verdict.met for result in results.values() for verdict in result.verdicts):
        raise SystemExit(1)

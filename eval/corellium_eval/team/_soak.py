"""`corellium-eval team-soak`: people write through two replicas while these and their database fail."""

import asyncio
import contextlib
import json
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import click
from mcp.types import ElicitResult

import corellium_sim
from corellium_eval.bench._caller import Caller
from corellium_eval.errors import EvalError
from corellium_eval.team._checks import Evidence, Job, ending_of, problems_in
from corellium_eval.team._issuer import issuer_server
from corellium_eval.team._jobs import (
    GIVE_UP_SECONDS,
    KINDS,
    Jobs,
    Kind,
    Step,
    attempt,
    see_through,
    unreadable_artifacts,
)
from corellium_eval.team._postgres import PostgresServer, postgres_server
from corellium_eval.team._replica import Replica
from corellium_eval.team._replicas import Deployment, Member, deployment
from corellium_eval.team._s3 import s3_server
from corellium_mcp.settings.model import LEVELS, Level

FAULTS = ("kill", "drain", "database", "both")
"""`both` kills a replica, and takes the database down while its clients call again."""
DRAIN_SECONDS = 60


async def _approve(context: object, question: object) -> ElicitResult:
    return ElicitResult(action="accept")


class Soak:
    def __init__(self, team: Deployment, postgres: PostgresServer, people: int, calm: float) -> None:
        self.jobs = Jobs(team.sim.tenant)
        self.problems: list[str] = []
        self._team = team
        self._postgres = postgres
        self._calm = calm
        self._people = [team.member(f"person-{number}") for number in range(people)]
        self._witness = team.member("witness")
        self._is_over = False
        self._is_failing = False

    async def run(self, faults: Sequence[str], seed: int) -> None:
        inject: dict[str, Callable[[Replica], Awaitable[None]]] = {
            "kill": self._kill,
            "drain": self._drain,
            "database": self._restart_database,
            "both": partial(self._kill, with_database=True),
        }
        async with asyncio.TaskGroup() as people:
            for number, member in enumerate(self._people):
                people.create_task(self._keep_working(member, number, random.Random(f"{seed} {number}")))
            await asyncio.sleep(self._calm)
            for number, fault in enumerate(faults):
                click.echo(f"{len(self.jobs.all)} scripts so far. Fault: {fault}", err=True)
                self._is_failing = True
                for job in self.jobs.under_way():
                    job.disturbed = True
                await inject[fault](self._team.replicas[(number + number // len(FAULTS)) % 2])
                self._is_failing = False
                await asyncio.sleep(self._calm)
            self._is_over = True

    async def evidence(self) -> Evidence:
        """Every replica is asked about every run and artifact, by its owner."""
        records: dict[str, list[dict[str, Any]]] = {}
        unreadable = []
        for member in (*self._people, self._witness):
            replies = [reply for job in self.jobs.all if job.token == member.token for reply in job.replies]
            for replica in self._team.replicas:
                async with self._caller(member, replica) as caller:
                    for run_id in {reply["run_id"] for reply in replies}:
                        records.setdefault(run_id, []).append(await caller.call(run_id=run_id, wait_ms=0))
                    unreadable += await unreadable_artifacts(replies, caller)
        await asyncio.to_thread(self._team.stop)
        shown, verified = self._team.command("audit", "show", "--json"), self._team.command("audit", "verify")
        if shown.returncode:
            raise EvalError(f"`audit show` failed: {shown.stderr}")
        chain_fault = (verified.stdout + verified.stderr or "failed") if verified.returncode else None
        audit = json.loads(shown.stdout)
        return Evidence(self.jobs.all, self.jobs.arrivals(), records, audit, unreadable, chain_fault)

    async def _keep_working(self, member: Member, number: int, chance: random.Random) -> None:
        # Between them they begin with every kind, so that a short soak has them all.
        first = list(KINDS[number :: len(self._people)])
        async with self._caller(member) as caller:
            while first or not self._is_over:
                kind = first.pop() if first else chance.choices(KINDS, [kind.weight for kind in KINDS])[0]
                job, arguments = self.jobs.add(member, kind)
                job.disturbed = self._is_failing
                if kind.breaks:
                    await self.jobs.break_off(job, arguments, caller)
                await see_through(job, arguments, caller)

    async def _kill(self, replica: Replica, *, with_database: bool = False) -> None:
        async with self._runs_on(replica, ["write", 600_000, "write"], "interrupted"):
            await asyncio.to_thread(replica.kill)
            for job in self.jobs.under_way(within=2):
                job.near_kill = True
            await asyncio.sleep(1)
            await (self._outage() if with_database else asyncio.sleep(self._calm / 2))
            await asyncio.to_thread(replica.start)

    async def _drain(self, replica: Replica) -> None:
        async with self._runs_on(replica, ["write", 4000, "save", "write"], "done"):
            replica.terminate()
            if status := await asyncio.to_thread(replica.wait):
                self.problems.append(f"A replica exited with status {status} after SIGTERM")
            await asyncio.to_thread(replica.start)

    async def _restart_database(self, replica: Replica) -> None:
        step: list[Step] = ["write", 500]
        async with self._runs_on(replica, step * 9, None):
            await self._outage()

    async def _outage(self) -> None:
        await asyncio.to_thread(self._postgres.stop, crash=True)
        await asyncio.sleep(self._calm / 2)
        await asyncio.to_thread(self._postgres.start)

    @contextlib.asynccontextmanager
    async def _runs_on(
        self, replica: Replica, steps: Sequence[Step], ending: str | None
    ) -> AsyncIterator[None]:
        """Runs that are surely under way there: one whose call is open, and one that has answered `running`."""

        async def watch(job: Job, arguments: dict[str, Any]) -> None:
            async with self._caller(self._witness, replica) as caller:
                await attempt(job, arguments, caller)
            async with self._caller(self._witness) as caller:
                await see_through(job, arguments, caller)

        calls = [self.jobs.add(self._witness, Kind("witness", steps, wait_ms)) for wait_ms in (30_000, 0)]
        async with asyncio.TaskGroup() as watchers:
            for job, arguments in calls:
                job.must_end, job.disturbed = ending, True
                watchers.create_task(watch(job, arguments))
            try:
                async with asyncio.timeout(GIVE_UP_SECONDS):
                    for job, _ in calls:
                        await self.jobs.arrival_of(job.writes[0])
            except TimeoutError:
                raise EvalError(f"No run gets under way: {job.last_error or job.replies}") from None
            yield

    @contextlib.asynccontextmanager
    async def _caller(self, member: Member, replica: Replica | None = None) -> AsyncIterator[Caller]:
        options: dict[str, Any] = {"elicitation_callback": _approve, "validate_tool_results": False}
        async with self._team.client(member, replica, **options) as client:
            yield Caller(client)


def summary_of(evidence: Evidence) -> dict[str, Any]:
    jobs = evidence.jobs
    endings = Counter(
        f"{job.name.partition('-')[0]}: {ending_of(job.replies[-1])}" for job in jobs if job.replies
    )
    artifacts = {each["path"] for job in jobs for reply in job.replies for each in reply["artifacts"]}
    return {
        "scripts": len(jobs),
        "sent_again": sum(job.repeats > 0 for job in jobs),
        "writes": len(evidence.arrivals),
        "artifacts": len(artifacts),
        "audit_records": len(evidence.audit),
        "endings": dict(sorted(endings.items())),
    }


def _keep(folder: Path, evidence: Evidence, team: Deployment) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "evidence.json").write_text(json.dumps(asdict(evidence), indent=1), "utf-8")
    for replica in team.replicas:
        (folder / f"{replica.folder.name}.log").write_text(replica.log, "utf-8")


@click.command("team-soak", context_settings={"show_default": True})
@click.option("--people", type=click.IntRange(1, 64), default=6)
@click.option("--rounds", type=click.IntRange(0), default=2, help="How often each fault comes.")
@click.option("--only", multiple=True, type=click.Choice(FAULTS), help="Inject this fault; repeatable.")
@click.option(
    "--calm",
    type=click.FloatRange(0),
    default=15,
    help="Seconds between faults. An outage lasts half as long.",
)
@click.option("--sandbox", "level", type=click.Choice(LEVELS), default="gvisor")
@click.option("--seed", default=0, help="Decides the order of the scripts.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    help="A folder for every reply, record and write, and the replicas' logs.",
)
def command(
    people: int, rounds: int, only: tuple[str, ...], calm: float, level: Level, seed: int, out: Path | None
) -> None:
    """Write through two replicas, kill one, drain one, restart PostgreSQL, and print a JSON summary.

    Exits with status 1 if a write arrives twice, or a record or an artifact is lost.
    """
    began, faults = time.monotonic(), (only or FAULTS) * rounds
    with (
        corellium_sim.serve(corellium_sim.Tenant(delays="instant")) as sim,
        issuer_server() as issuer,
        postgres_server(durable=True) as postgres,
        s3_server() as s3,
        deployment(
            sim,
            issuer,
            replicas=2,
            database_url=postgres.create_database(),
            environment=s3.environment(),
            sandbox=level,
            pool_size=None,
            drain_seconds=DRAIN_SECONDS,
        ) as team,
    ):
        # So that a fault finds writes that have arrived and have had no answer.
        sim.tenant.latency = 0.2
        soak = Soak(team, postgres, people, calm)
        asyncio.run(soak.run(faults, seed))
        evidence = asyncio.run(soak.evidence())
        if out:
            _keep(out, evidence, team)
    summary = {
        "version": 1,
        "seconds": round(time.monotonic() - began),
        "faults": Counter(faults),
        **summary_of(evidence),
        "problems": [*soak.problems, *problems_in(evidence)],
    }
    click.echo(json.dumps(summary, indent=2))
    if summary["problems"]:
        raise SystemExit(1)

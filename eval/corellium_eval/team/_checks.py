"""What must hold after the soak, judged by the tenant's own record of what arrived."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Reply = dict[str, Any]
Write = tuple[str, str]
"""Its method and path. No two of a soak are alike."""


@dataclass
class Job:
    """One script, which a person means to run once."""

    name: str
    token: str
    writes: list[Write]
    must_end: str | None = None
    """`done` or `interrupted`, where a fault leaves only one right ending."""
    disturbed: bool = False
    """Whether a fault was under way at some time in its life."""
    near_kill: bool = False
    """Whether a replica may have died with the last of its audit records, which are written after the reply."""
    ended: float | None = None
    replies: list[Reply] = field(default_factory=list)
    """Those that name a run."""
    repeats: int = 0
    """How often its call was sent again."""
    last_error: str = "none"

    @property
    def run_ids(self) -> set[str]:
        return {reply["run_id"] for reply in self.replies}


@dataclass
class Evidence:
    jobs: list[Job]
    arrivals: list[tuple[Write, str]]
    """Every write that reached the tenant, with its token."""
    records: dict[str, list[Reply]]
    """By run, what each replica says of it in the end."""
    audit: list[dict[str, Any]]
    unreadable: list[str]
    """Why each artifact could not be read, for those that could not."""
    chain_fault: str | None


def problems_in(evidence: Evidence) -> list[str]:
    arrived = Counter(write for write, _ in evidence.arrivals)
    problems = [f"{_spelled(write)} arrived {count} times" for write, count in arrived.items() if count > 1]
    problems += _unaccounted_writes(evidence)
    for job in evidence.jobs:
        problems += [f"{job.name} {fault}" for fault in _faults_of(job, arrived, evidence.records)]
    problems += evidence.unreadable
    return problems + ([f"audit verify: {evidence.chain_fault}"] if evidence.chain_fault else [])


def _unaccounted_writes(evidence: Evidence) -> Iterator[str]:
    jobs = {write: job for job in evidence.jobs for write in job.writes}
    audited = Counter(
        (each["event"], each["run"], (each["operation"].split()[0], each["path"]))
        for each in evidence.audit
        if each["event"] in ("intent", "call")
    )
    for write, token in evidence.arrivals:
        if (job := jobs.get(write)) is None:
            yield f"{_spelled(write)} arrived, and is in no script"
            continue
        if token != job.token:
            yield f"{_spelled(write)} bore another's token"
        for event in ("intent",) if job.near_kill else ("intent", "call"):
            if (count := sum(audited[event, run_id, write] for run_id in job.run_ids)) != 1:
                yield f"{_spelled(write)} has {count} `{event}` records under its run in the audit chain"
        records = [record for run_id in job.run_ids for record in evidence.records[run_id]]
        if not records or not all(write in _changes(record) for record in records):
            yield f"{_spelled(write)} is missing from its run's changes"


def _faults_of(job: Job, arrived: Counter[Write], records: dict[str, list[Reply]]) -> Iterator[str]:
    if len(job.run_ids) != 1:
        yield f"had {len(job.run_ids)} runs {sorted(job.run_ids)}. Its last error: {job.last_error}"
        return
    last = job.replies[-1]
    if (ending := ending_of(last)) == "running":
        yield f"never ended for its client. Its last error: {job.last_error}"
    elif ending != (expected := job.must_end or (ending if job.disturbed else "done")):
        yield f"ended as {ending}, not {expected}: {last.get('error')}"
    if ending == "done" and not all(arrived[write] for write in job.writes):
        yield "is done, though a write never arrived"
    for record in records[last["run_id"]]:
        if not record.get("run_id") or record["status"] == "running":
            yield f"has no record that has ended: {record.get('error') or record['status']}"
        elif ending_of(record) != ending:
            yield f"is recorded as {ending_of(record)}, and its client heard {ending}"
        for write, status in _changes(record).items():
            if status != "unknown" and not arrived[write]:
                yield f"lists {_spelled(write)} with status {status}, which never arrived"
    if missing := [write for write in job.writes if arrived[write] and write not in _changes(last)]:
        yield f"ended with a reply that lacks {_spelled(missing[0])}"


def ending_of(reply: Reply) -> str:
    return "interrupted" if reply["status"] == "failed" and reply.get("interrupted") else str(reply["status"])


def _changes(reply: Reply) -> dict[Write, object]:
    return {(change["method"], change["path"]): change["status"] for change in reply.get("changes", ())}


def _spelled(write: Write) -> str:
    return f"{write[0]} {write[1].rpartition('%2F')[2]}"

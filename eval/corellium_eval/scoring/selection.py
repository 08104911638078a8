"""Tool selection: the operations that an attempt used, against the task's oracle."""

from collections.abc import Set
from dataclasses import dataclass

from corellium_eval.tasks.model import Task

ORIENTATION = frozenset(
    {
        "GET /v1/projects",
        "GET /v1/projects/{projectId}",
        "GET /v1/projects/{projectId}/instances",
        "GET /v1/instances",
        "GET /v1/instances/{instanceId}",
        "GET /v2/instances/{instanceId}/state",
        "GET /v1/instances/{instanceId}/agent/v1/app/ready",
    }
)
"""Turning a name into an id, and waiting for a device, belong to every task."""


@dataclass(frozen=True)
class Selection:
    operations: tuple[str, ...]
    precision: float
    """The share of the distinct operations used that the task has a use for. 0 if none was used."""
    recall: float
    """The share of the oracle's steps that some operation covered."""


def select(task: Task, used: Set[str]) -> Selection:
    relevant = ORIENTATION.union(task.supporting, *task.oracle)
    covered = sum(not used.isdisjoint(step) for step in task.oracle)
    precision = len(used & relevant) / len(used) if used else 0.0
    return Selection(tuple(sorted(used)), precision, covered / len(task.oracle))

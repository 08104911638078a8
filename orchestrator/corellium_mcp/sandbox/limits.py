"""Metering a runner from outside, and the words for how it ended."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from corellium_bridge.config import MIB, Limits

_OUT_OF_MEMORY = ("out of memory", "reaching memory limit", "reached heap limit")
_KILLED = (128, 137)  # gVisor shows running out of memory as either, often without OOMKilled
_OUTPUT_SHOWN = 600


@dataclass(frozen=True)
class Usage:
    """What a runner has used. A level leaves at zero whatever the kernel already caps."""

    cpu_seconds: float
    memory_bytes: int = 0
    scratch_bytes: int = 0


@dataclass(frozen=True)
class Exit:
    code: int | None
    """None if the runner still runs, or if nobody can tell."""
    output: str = ""
    out_of_memory: bool = False


async def first_breach(measure: Callable[[], Awaitable[Usage | None]], limits: Limits, every: float) -> str:
    """Return when a limit is passed, and say which. A reading of None is skipped.

    CPU time counts from the first reading, which leaves out the runner's own start.
    """
    cpu_at_start: float | None = None
    while True:
        await asyncio.sleep(every)
        if (usage := await measure()) is None:
            continue
        if cpu_at_start is None:
            cpu_at_start = usage.cpu_seconds
        if usage.cpu_seconds - cpu_at_start > limits.cpu_seconds:
            return _cpu_passed(limits)
        if usage.memory_bytes > limits.memory_bytes:
            return _memory_passed(limits)
        if usage.scratch_bytes > limits.scratch_bytes:
            return _scratch_passed(limits)


def describe_exit(ended: Exit, limits: Limits) -> str:
    if ended.out_of_memory or any(sign in ended.output.lower() for sign in _OUT_OF_MEMORY):
        return _memory_passed(limits)
    if ended.code in _KILLED:
        return f"The sandbox was killed (status {ended.code}). The usual cause: {_memory_passed(limits)}"
    how = "lost its connection" if ended.code is None else f"exited with status {ended.code}"
    output = ended.output.strip()[-_OUTPUT_SHOWN:]
    return f"The sandbox {how} before the script finished." + (
        f" Its last output: {output}" if output else ""
    )


def _cpu_passed(limits: Limits) -> str:
    return (
        f"The script passed its CPU time limit of {limits.cpu_seconds} s (CORELLIUM_MAX_CPU_SECONDS). "
        "Wait with `await sleep(ms)`, not in a loop, or split the work across runs."
    )


def _memory_passed(limits: Limits) -> str:
    return (
        f"The script passed its memory limit of {limits.memory_bytes / MIB:g} MiB "
        "(CORELLIUM_MAX_MEMORY_BYTES). Read large artifacts in parts, with "
        "`artifacts.bytes(a, {offset, length})`."
    )


def _scratch_passed(limits: Limits) -> str:
    return (
        f"The script passed its scratch space limit of {limits.scratch_bytes / MIB:g} MiB "
        "(CORELLIUM_MAX_SCRATCH_BYTES). Keep large data with `artifacts.save`."
    )

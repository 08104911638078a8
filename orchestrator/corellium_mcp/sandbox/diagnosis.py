"""The sandbox's part of `doctor`. It builds no image and reaps nothing."""

import asyncio
import tempfile
from contextlib import aclosing, closing
from dataclasses import dataclass
from typing import Literal

from corellium_bridge.analysis._parsers import Parsers
from corellium_bridge.config import Limits
from corellium_bridge.errors import CallError
from corellium_mcp.sandbox.base import Guest, Sandbox, SandboxUnavailable, _is_relayed, _parser_of
from corellium_mcp.sandbox.conformance import CHECK_LIMITS, CHECKS, Check, Nonconforming
from corellium_mcp.sandbox.docker import _advice as advice
from corellium_mcp.sandbox.docker._api import connect, docker_address, translated
from corellium_mcp.sandbox.docker._engine import check_runtime
from corellium_mcp.sandbox.docker._image import NotBuilt, find_image
from corellium_mcp.sandbox.factory import open_level
from corellium_mcp.sandbox.probe import probe_guest
from corellium_mcp.settings.model import Level, SandboxSettings

_CHECKS_AT_ONCE = 3
_ON_THE_HOST = (
    "captures, archives, images and other files are parsed on the host, by a confined child process of this user. "
    "At a container level with the default image, they are parsed inside the sandbox."
)


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "warn", "fail", "skip"]
    detail: str
    """For a failure, the cause and the fix."""


async def diagnose(settings: SandboxSettings, limits: Limits) -> list[Finding]:
    level = settings.levels[0]
    findings = await asyncio.to_thread(_examine_engine, level, settings)
    if any(finding.status in ("warn", "fail") for finding in findings):
        return [*findings, Finding("sandbox", "skip", "Not tried until the above is put right.")]
    started = await _start_one(level, settings, limits)
    findings += started
    if started[0].status == "ok":
        findings += await _run_checks(level, settings)
    return findings


def _examine_engine(level: Level, settings: SandboxSettings) -> list[Finding]:
    """Stops at the first step that fails, because each needs the one before."""
    if level == "process":
        return [Finding("docker", "skip", "CORELLIUM_SANDBOX=process uses no container.")]
    if settings.kubernetes:
        return [Finding("docker", "skip", "CORELLIUM_SANDBOX=kubernetes uses no Docker.")]
    findings = []
    step = "docker"
    try:
        with connect() as client, translated():
            findings.append(Finding(step, "ok", f"{client.version()['Version']} at {docker_address()}"))
            step = "runsc"
            if level == "gvisor":
                check_runtime(client, settings.docker_runtime)
                findings.append(Finding(step, "ok", f"registered as {settings.docker_runtime!r}"))
            else:
                findings.append(Finding(step, "skip", "CORELLIUM_SANDBOX=docker does without gVisor."))
            step = "image"
            findings.append(Finding(step, "ok", find_image(client, settings.image)))
    except NotBuilt as problem:
        findings.append(Finding(step, "warn", str(problem)))
    except SandboxUnavailable as problem:
        findings.append(Finding(step, "fail", f"{problem}\n{advice.weaker_levels(level)}"))
    return findings


async def _start_one(level: Level, settings: SandboxSettings, limits: Limits) -> list[Finding]:
    """With the operator's own limits, which may be too tight to start in."""
    async with aclosing(open_level(level, settings, limits, housekeeping=False)) as sandbox:
        try:
            guest = await sandbox.start()
        except SandboxUnavailable as problem:
            return [Finding("sandbox", "fail", str(problem))]
        try:
            parsers = await _examine_parsers(guest, limits)
            outcome = await probe_guest(guest, "return 6 * 7")
        finally:
            await guest.destroy()
    if outcome.result != 42:
        return [Finding("sandbox", "fail", f"A trivial script failed: {outcome.error}")]
    return [Finding("sandbox", "ok", f"a script ran at the {level} level{_way(guest, settings)}"), parsers]


def _way(guest: Guest, settings: SandboxSettings) -> str:
    if guest.level == "process":
        return ""
    if pods := settings.kubernetes:
        return (
            f", in a pod of the class {pods.runtime_class} in the namespace {pods.namespace}, "
            "shown to be in gVisor and to have no network"
        )
    return ", through the relay" if _is_relayed(guest) else ", through a mounted socket"


async def _examine_parsers(guest: Guest, limits: Limits) -> Finding:
    parsers = Parsers(limits)
    parsers.start = _parser_of(guest)
    if parsers.start is None:
        cause = "There is no container" if guest.level == "process" else "This image has only Deno"
        return Finding("parsers", "warn", f"{cause}, so {_ON_THE_HOST}")
    try:
        with closing(parsers), tempfile.TemporaryFile(buffering=0) as file:
            file.write(b"<a/>")
            await parsers.parse(file, "xml")
    except CallError as problem:
        return Finding("parsers", "fail", f"{problem.message} Try `corellium-mcp image build`.")
    return Finding("parsers", "ok", "a file was parsed inside the run's container")


async def _run_checks(level: Level, settings: SandboxSettings) -> list[Finding]:
    sandbox = open_level(level, settings, CHECK_LIMITS, housekeeping=False)
    turns = asyncio.Semaphore(_CHECKS_AT_ONCE)
    hint = (
        "Check the nodes' runsc, and that the RuntimeClass's handler uses their control groups."
        if settings.kubernetes
        else "`docker info` warns of limits that it cannot set."
    )
    try:
        return await asyncio.gather(*(_run_check(check, sandbox, turns, hint) for check in CHECKS))
    finally:
        await sandbox.aclose()


async def _run_check(check: Check, sandbox: Sandbox, turns: asyncio.Semaphore, hint: str) -> Finding:
    try:
        async with turns:
            await check.run(sandbox)
    except SandboxUnavailable as problem:
        return Finding(check.name, "fail", str(problem))
    except Nonconforming as problem:
        fix = f"Use no real token here until this passes. {hint}"
        return Finding(check.name, "fail", f"Expected that {check.promise}, but {problem}. {fix}")
    return Finding(check.name, "ok", check.promise)

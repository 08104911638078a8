"""Checks of the shared service, `serve --http`."""

from collections.abc import AsyncIterator, Iterator
from importlib import import_module

from corellium_mcp.accounts._access_file import read_groups
from corellium_mcp.accounts._person import Group
from corellium_mcp.accounts._requirements import startup_problems
from corellium_mcp.doctor import local
from corellium_mcp.sandbox.diagnosis import Finding, diagnose
from corellium_mcp.settings.model import Settings
from corellium_mcp.settings.values import BadValue

_EXTRA = (
    "boto3",
    "jinja2",
    "opentelemetry.exporter.otlp.proto.http",
    "opentelemetry.sdk.trace",
    "prometheus_client",
    "psycopg",
)


async def examine_service(settings: Settings) -> AsyncIterator[Finding]:
    """For settings that were loaded as `shared`."""
    problems = startup_problems(settings, demo=False)
    for problem in problems:
        yield Finding("settings", "fail", problem)
    if not problems:
        yield Finding("settings", "ok", local._describe(settings))
    for warning in settings.warnings:
        yield Finding("settings", "warn", warning)
    yield (extra := _check_extra())
    if extra.status == "ok" and not settings.problem:
        async for finding in _check_parts(settings):
            yield finding
    else:
        # A wrong setting falls back on its default, and a check of that would mislead.
        yield Finding(
            "service", "skip", "Sign-in, stores and tenant are not tried until the above is put right."
        )
    yield await local.check_search(settings)
    if settings.sandbox.levels[0] != "gvisor":
        detail = "Without gVisor, less stands between one person's script and the others' tokens."
        yield Finding("isolation", "warn", f"{detail} Unset CORELLIUM_SANDBOX.")
    for finding in await diagnose(settings.sandbox, settings.bridge.limits):
        yield finding


def _check_extra() -> Finding:
    try:
        for module in _EXTRA:
            import_module(module)
    except ImportError as error:
        return Finding("install", "fail", f"{error}. Install corellium-mcp with its extra `service`.")
    return Finding("install", "ok", "The extra `service` is there")


async def _check_parts(settings: Settings) -> AsyncIterator[Finding]:
    from corellium_mcp.doctor import _groups, _sign_in, _stores

    groups = _groups_of(settings)
    for check in (_groups.check(settings, groups), _sign_in.check(settings.team), _stores.check(settings)):
        async for finding in check:
            yield finding
    for finding in _check_telemetry(settings):
        yield finding


def _groups_of(settings: Settings) -> list[Group]:
    try:
        return read_groups(file, settings.bridge.ceiling) if (file := settings.team.access_file) else []
    except BadValue:  # It is among the settings' problems.
        return []


def _check_telemetry(settings: Settings) -> Iterator[Finding]:
    from corellium_mcp.telemetry._traces import CannotExport, is_asked_for

    address = settings.team.metrics_address
    off = "Off. CORELLIUM_METRICS_ADDRESS would serve them."
    yield Finding("metrics", "ok", f"At http://{address}/metrics, without sign-in" if address else off)
    try:
        on, off = (
            "By OTLP over HTTP. The collector was not tried.",
            "Off. OTEL_EXPORTER_OTLP_ENDPOINT would send them.",
        )
        yield Finding("traces", "ok", on if is_asked_for() else off)
    except CannotExport as error:
        yield Finding("traces", "warn", str(error))

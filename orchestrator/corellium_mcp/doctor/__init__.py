"""Checks of a set-up. They read, and change nothing."""

from collections.abc import AsyncIterator

from corellium_mcp.doctor import local, tenant
from corellium_mcp.sandbox.diagnosis import Finding, diagnose
from corellium_mcp.settings.model import Settings


async def examine(settings: Settings) -> AsyncIterator[Finding]:
    """The quick checks come first, so that a person sees them while the sandbox is tried."""
    for finding in (*local.check_settings(settings), *local.check_folders(settings)):
        yield finding
    yield await local.check_search(settings)
    async for finding in tenant.check(settings):
        yield finding
    for finding in await diagnose(settings.sandbox, settings.bridge.limits):
        yield finding

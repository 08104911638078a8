"""From settings to a sandbox."""

from corellium_bridge.config import Limits
from corellium_mcp.sandbox.base import Sandbox
from corellium_mcp.sandbox.docker._container import ContainerSandbox
from corellium_mcp.sandbox.pool import Pool
from corellium_mcp.sandbox.process import ProcessSandbox
from corellium_mcp.sandbox.strongest import Strongest
from corellium_mcp.settings.model import Level, SandboxSettings

_BURST_FACTOR = 4


def open_sandbox(settings: SandboxSettings, limits: Limits) -> Pool:
    """Cheap. Call it in the event loop: the pool begins to fill in the background."""
    levels = [open_level(level, settings, limits) for level in settings.levels]
    inner = levels[0] if len(levels) == 1 else Strongest(levels)
    return Pool(inner, settings.pool_size, min(settings.pool_size * _BURST_FACTOR, limits.concurrent_runs))


def open_level(
    level: Level, settings: SandboxSettings, limits: Limits, *, housekeeping: bool = True
) -> Sandbox:
    """One level with no pool. Without `housekeeping` it builds no image and reaps nothing."""
    if level == "process":
        return ProcessSandbox(limits)
    return ContainerSandbox(level, settings, limits, housekeeping=housekeeping)

"""From settings to a sandbox."""

from corellium_bridge.config import Limits
from corellium_mcp.sandbox.base import Sandbox
from corellium_mcp.sandbox.docker._container import ContainerSandbox
from corellium_mcp.sandbox.kubernetes._sandbox import PodSandbox
from corellium_mcp.sandbox.pool import Pacing, Pool
from corellium_mcp.sandbox.process import ProcessSandbox
from corellium_mcp.sandbox.strongest import Strongest
from corellium_mcp.settings.model import Level, SandboxSettings

_BURST_FACTOR = 4
# Pods start on other machines, so this one's cores do not bound them.
_POD_PACING = Pacing(parallel_starts=8)


def open_sandbox(settings: SandboxSettings, limits: Limits) -> Pool:
    """Cheap. Call it in the event loop: the pool begins to fill in the background."""
    levels = [open_level(level, settings, limits) for level in settings.levels]
    inner = levels[0] if len(levels) == 1 else Strongest(levels)
    burst_size = min(settings.pool_size * _BURST_FACTOR, limits.concurrent_runs)
    return Pool(inner, settings.pool_size, burst_size, _POD_PACING if isinstance(inner, PodSandbox) else None)


def open_level(
    level: Level, settings: SandboxSettings, limits: Limits, *, housekeeping: bool = True
) -> Sandbox:
    """One level with no pool. Without `housekeeping` it builds no image and reaps nothing."""
    if level == "process":
        return ProcessSandbox(limits)
    if level == "gvisor" and settings.kubernetes:
        return PodSandbox(settings.kubernetes, settings.image, limits, housekeeping=housekeeping)
    return ContainerSandbox(level, settings, limits, housekeeping=housekeeping)

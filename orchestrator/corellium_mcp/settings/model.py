"""The settings, once read and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from corellium_bridge.config import BridgeSettings, Tenant
from corellium_mcp.settings._kubernetes import KubernetesSettings
from corellium_mcp.settings._team import TeamSettings

Level = Literal["gvisor", "docker", "process"]
LEVELS: tuple[Level, ...] = get_args(Level)
"""Strongest first."""


@dataclass(frozen=True)
class SandboxSettings:
    levels: tuple[Level, ...] = ("gvisor",)
    """Tried in order. Only the demo lists more than one."""
    docker_runtime: str = "runsc"
    image: str | None = None
    pool_size: int = 2
    kubernetes: KubernetesSettings | None = None
    """With this, the `gvisor` level runs in pods, not in Docker."""


@dataclass(frozen=True)
class SearchSettings:
    meili_url: str | None = None
    meili_key: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Settings:
    tenant: Tenant | None
    bridge: BridgeSettings
    state_dir: Path
    pinned_spec: Path | None = None
    """Where `spec pull` keeps this tenant's spec. The file may not exist."""
    sandbox: SandboxSettings = SandboxSettings()
    search: SearchSettings = SearchSettings()
    problem: str | None = None
    """Why no script may run, one line a wrong or missing setting. The server stays up and runs report it."""
    warnings: tuple[str, ...] = ()
    exports: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    """Variables of `--env-file` that libraries read from the environment, such as DOCKER_HOST."""
    team: TeamSettings = field(default_factory=TeamSettings)

"""The tenant as tests use it: seeded, on their clock, and open to inspection."""

import time
from collections.abc import Callable
from pathlib import Path

from corellium_sim._state import LOG_LIMIT, TenantState
from corellium_sim.errors import Json
from corellium_sim.seed import populate
from corellium_sim.views import describe
from corellium_sim.world import Delays

__all__ = ["LOG_LIMIT", "Tenant"]


class Tenant(TenantState):
    def __init__(
        self,
        clock: Callable[[], float] = time.time,
        delays: Delays | str = "brief",
        seed: int = 0,
        token: str | None = None,
        seeded: bool = True,
        openapi: Json | Path | None = None,
    ) -> None:
        super().__init__(delays, seed, token, openapi)
        if seeded:
            populate(self)
        self.world.clock = clock  # only now, so that the seed data's dates are fixed

    def snapshot(self) -> Json:
        """The whole state as plain data, without credentials. Devices and projects are lists."""
        with self.lock:
            return describe(self)

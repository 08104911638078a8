"""Which requests go wrong on purpose."""

import random
import threading
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal, get_args

Kind = Literal["html", "rate_limit", "empty", "latency", "stall", "drop", "cut", "redirect"]


@dataclass
class Fault:
    pattern: str
    kind: Kind
    remaining: int | None
    rate: float | None
    status: int | None
    seconds: float
    location: str
    after: bool
    midway: bool


class Faults:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._faults: list[Fault] = []
        self._lock = threading.Lock()

    def add(
        self,
        route: str,
        kind: Kind,
        *,
        times: int | None = None,
        rate: float | None = None,
        status: int | None = None,
        seconds: float = 1,
        location: str = "/",
        after: bool = False,
        midway: bool = False,
    ) -> Fault:
        """Spoils requests to a route: once, `times` times, or a share `rate` of them.

        With `after`, the tenant does the work first and only the answer is spoiled.
        """
        if kind not in get_args(Kind):
            raise ValueError(f"No fault is called {kind!r}: choose from {', '.join(get_args(Kind))}")
        remaining = 1 if times is None and rate is None else times
        fault = Fault(route, kind, remaining, rate, status, seconds, location, after, midway)
        with self._lock:
            self._faults.append(fault)
        return fault

    def clear(self) -> None:
        with self._lock:
            self._faults.clear()

    def draw(self, *names: str) -> Fault | None:
        """The fault, if any, for a request that goes by these names."""
        with self._lock:
            for fault in self._faults:
                if fault.remaining == 0 or not any(fnmatchcase(name, fault.pattern) for name in names):
                    continue
                if fault.rate is None or self._random.random() < fault.rate:
                    fault.remaining = None if fault.remaining is None else fault.remaining - 1
                    return fault
        return None

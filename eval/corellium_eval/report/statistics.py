"""Percentiles and 95% confidence intervals."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import TypeVar

RESAMPLES = 2000
_Z = NormalDist().inv_cdf(0.975)

Unit = TypeVar("Unit")


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None = None
    high: float | None = None


def percentile(values: Sequence[float], percent: float) -> float:
    """Interpolates between the two nearest ranks."""
    ordered = sorted(values)
    position = (len(ordered) - 1) * percent / 100
    below, above = ordered[math.floor(position)], ordered[math.ceil(position)]
    return below + (above - below) * (position % 1)


def wilson(rate: float, size: int) -> Estimate:
    """Wilson's score interval, which keeps a width at 0% and 100%, where a bootstrap has none."""
    spread = _Z * _Z / size
    centre = (rate + spread / 2) / (1 + spread)
    margin = _Z * math.sqrt(rate * (1 - rate) / size + spread / (4 * size)) / (1 + spread)
    return Estimate(rate, max(0.0, min(rate, centre - margin)), min(1.0, max(rate, centre + margin)))


def bootstrap(units: Sequence[Unit], statistic: Callable[[Sequence[Unit]], float]) -> Estimate:
    """A percentile bootstrap, seeded so that a report can be reproduced. One unit gives no interval."""
    if len(units) < 2:
        return Estimate(statistic(units))
    generator = random.Random(0)
    samples = [statistic(generator.choices(units, k=len(units))) for _ in range(RESAMPLES)]
    return Estimate(statistic(units), percentile(samples, 2.5), percentile(samples, 97.5))

from statistics import fmean

import numpy
import pytest

from corellium_eval.report.statistics import bootstrap, percentile, wilson


@pytest.mark.parametrize("percent", [0, 50, 95, 100])
def test_percentiles_agree_with_numpy(percent):
    values = [9.0, 1.0, 4.0, 4.0, 30.0, 2.5]
    assert percentile(values, percent) == pytest.approx(numpy.percentile(values, percent))


@pytest.mark.parametrize(
    ("rate", "size", "low", "high"), [(0.8, 10, 0.4902, 0.9433), (1, 10, 0.7225, 1), (0, 20, 0, 0.1611)]
)
def test_wilson_intervals(rate, size, low, high):
    estimate = wilson(rate, size)
    assert (estimate.low, estimate.high) == pytest.approx((low, high), abs=1e-4)


def test_the_bootstrap_is_repeatable_and_near_the_normal_interval():
    values = list(range(100))
    estimate = bootstrap(values, fmean)
    assert estimate == bootstrap(values, fmean)
    assert (estimate.low, estimate.high) == pytest.approx((49.5 - 5.66, 49.5 + 5.66), abs=0.6)


def test_one_task_gives_no_interval():
    assert bootstrap([3.0], fmean).low is None

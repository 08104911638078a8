"""What the `cpu` measure counts, on a machine whose busy time is scripted."""

import itertools

import pytest

from corellium_eval.bench import _cpu
from corellium_eval.errors import EvalError

pytestmark = pytest.mark.anyio


@pytest.fixture
def readings(monkeypatch):
    monkeypatch.setattr(_cpu, "_REST_SECONDS", 0)
    return lambda seconds: monkeypatch.setattr(_cpu, "_busy_seconds", iter(seconds).__next__)


async def run():
    pass


async def test_work_that_goes_on_after_the_last_reply_is_counted(readings):
    readings(itertools.chain([10, 11, 12, 12, 13], itertools.repeat(13)))
    assert await _cpu._milliseconds_each(run, 2) == 1500


async def test_a_machine_that_never_rests_gives_no_figure(readings, monkeypatch):
    monkeypatch.setattr(_cpu, "_PATIENCE_SECONDS", 0.01)
    readings(itertools.count())
    with pytest.raises(EvalError, match="did not come to rest"):
        await _cpu._milliseconds_each(run, 2)

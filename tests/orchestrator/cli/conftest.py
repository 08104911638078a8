import pytest

import corellium_sim
from tests.support.cli import Cli


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)


@pytest.fixture(scope="module")
def simulator():
    with corellium_sim.serve(corellium_sim.Tenant(delays="instant")) as simulator:
        yield simulator

import pytest

from tests.integration.jobs import open_lab


@pytest.fixture(scope="module")
async def process_lab(tmp_path_factory):
    async with open_lab(tmp_path_factory.mktemp("lab"), "process") as lab:
        yield lab


@pytest.fixture
def lab(process_lab):
    return process_lab.reset("instant")

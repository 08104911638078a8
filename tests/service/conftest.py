import pytest

from corellium_eval.team._postgres import postgres_server
from corellium_eval.team._programs import find_program
from tests.support.needs import need


@pytest.fixture(scope="session")
def postgres():
    """A test that takes it down uses `with postgres.stopped():`, which brings it back."""
    need(find_program("initdb"), "PostgreSQL is neither in TEST_SERVICES nor on PATH")
    with postgres_server() as server:
        yield server


@pytest.fixture
def database_url(postgres):
    return postgres.create_database()

"""Real SeaweedFS, one for each test process."""

import pytest

from corellium_eval.team._programs import find_program
from corellium_eval.team._s3 import s3_server
from tests.support.needs import need


@pytest.fixture(scope="session")
def s3():
    """`s3.environment()` gives the variables for a service with an empty prefix of its own."""
    need(find_program("weed"), "SeaweedFS is neither in TEST_SERVICES nor on PATH")
    with s3_server() as server:
        yield server

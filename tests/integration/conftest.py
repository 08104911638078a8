import pytest


@pytest.fixture(scope="module", params=["gvisor", "process"])
def level(request):
    if request.param == "gvisor":
        request.getfixturevalue("docker_host")
    return request.param

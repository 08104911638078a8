"""Several API tokens, each of its own user."""

import httpx
import pytest


@pytest.fixture
def send(instant_sim):
    with httpx.Client(base_url=f"{instant_sim.origin}/api/v1", verify=instant_sim.ssl_context()) as http:
        yield lambda token, method, path, **more: http.request(
            method, path, headers={"authorization": f"Bearer {token}"}, **more
        )


def test_what_a_token_or_its_login_does_is_its_users(instant_sim, send):
    tenant = instant_sim.tenant
    first, second = tenant.add_token("analyst-1@example.com"), tenant.add_token("new@example.com")
    login = send("none", "POST", "/auth/login", json={"apiToken": second}).json()["token"]
    for token, name in ((first, "iphone-lab"), (login, "android-lab")):
        assert send(token, "POST", f"/instances/{tenant.device(name).id}/stop").is_success

    actors = [tenant.users[entry["actor"]]["email"] for entry in tenant.activity[-2:]]
    assert actors == ["analyst-1@example.com", "new@example.com"]
    assert [each.path for each in tenant.requests_with(first)] == [
        f"/v1/instances/{tenant.device('iphone-lab').id}/stop"
    ]
    assert {first, second} <= tenant.secrets()


def test_a_token_ends_when_it_or_its_user_is_removed(instant_sim, send):
    tenant = instant_sim.tenant
    tokens = [tenant.add_token(f"person-{number}@example.com") for number in range(3)]
    del tenant.tokens[tokens[0]]
    send(tenant.token, "DELETE", f"/users/{tenant.user_of(tokens[1])['id']}")
    assert [send(token, "GET", "/projects").status_code for token in tokens] == [403, 403, 200]

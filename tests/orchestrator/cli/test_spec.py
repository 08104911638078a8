"""`spec pull`, `spec types` and `search`, which share a tenant's pin."""

import json

import pytest

import corellium_sim
from tests.support.proxy import connect_proxy

ROUTE = {"get": {"summary": "List zeppelins", "responses": {"200": {"description": "ok"}}}}
DOCUMENT = {"openapi": "3.0.3", "paths": {"/v1/projects": ROUTE, "/v3/zeppelins": ROUTE}}


@pytest.fixture(scope="module")
def simulator():
    with corellium_sim.serve(corellium_sim.Tenant(openapi=DOCUMENT)) as simulator:
        yield simulator


def test_a_pull_reports_the_drift_and_reaches_that_tenants_search_and_types(cli, simulator):
    cli.use(simulator)
    pulled = cli.json("spec", "pull")
    assert pulled["added"] == ["GET /v3/zeppelins"]
    assert "GET /v1/instances" in pulled["removed"]
    assert "0 operations added, 0 removed" in cli("spec", "pull").stdout
    assert "GET /v3/zeppelins" in cli("search", "list", "zeppelins").stdout
    assert "zeppelins" in cli("spec", "types").stdout
    assert "zeppelins" not in cli("spec", "types", env={"CORELLIUM_API_HOST": "127.0.0.1:9"}).stdout


def test_a_failed_pull_keeps_the_old_pin(cli, simulator):
    (cli.cwd / "saved.json").write_text(json.dumps(DOCUMENT), encoding="utf-16")
    cli.use(simulator)("spec", "pull", "--file", "saved.json")
    [pin] = (cli.state / "specs").iterdir()
    before = pin.read_bytes()
    simulator.tenant.faults.add("GET *", "html", status=200)
    assert "Nothing was changed" in cli("spec", "pull", status=1).stderr
    assert pin.read_bytes() == before


def test_a_pull_goes_through_the_proxy(cli, simulator):
    with connect_proxy(simulator.origin) as proxy:
        cli.use(simulator)("spec", "pull", env={"https_proxy": proxy.address})
    assert len(proxy.requests) == 1


def test_search_needs_no_tenant_and_survives_a_bad_setting(cli):
    found = cli("search", "GET /v1/projects", "--detail", "name", env={"CORELLIUM_READ_ONLY": "ture"})
    assert "GET /v1/projects" in found.stdout.splitlines()[0]
    assert "CORELLIUM_READ_ONLY" in found.stderr

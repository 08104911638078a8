"""`doctor` names each fault with its fix, says so in its exit status, and changes nothing."""

import pytest

import corellium_sim
from corellium_mcp.doctor import tenant
from corellium_mcp.settings.load import load_settings

pytestmark = pytest.mark.anyio


def by_name(report):
    return {check["name"]: (check["status"], check["detail"]) for check in report["checks"]}


def test_a_sound_set_up_passes_and_nothing_is_written(cli, simulator, tmp_path):
    before = sorted(tmp_path.rglob("*"))
    simulator.tenant.requests.clear()
    report = cli.use(simulator).json("doctor")
    assert report["ok"]
    for name in ("settings", "tenant", "token", "search", "artifacts", "sandbox", "memory limit"):
        assert by_name(report)[name][0] == "ok"
    assert sorted(tmp_path.rglob("*")) == before
    assert {request.method for request in simulator.tenant.requests} == {"GET"}


def test_each_fault_is_named_with_its_fix(cli, simulator):
    (cli.cwd / "file").touch()
    env = {
        "CORELLIUM_API_TOKEN": "a-wrong-token-0123456789abcdef",
        "CORELLIUM_SANDBOX": "gvisor",
        "CORELLIUM_MEILI_URL": simulator.origin.replace("https", "http"),
        "CORELLIUM_AUDIT_LOG": "file/audit.jsonl",
    }
    report = cli.use(simulator).json("doctor", env=env, status=1)
    checks = by_name(report)
    assert not report["ok"] and env["CORELLIUM_API_TOKEN"] not in str(report)
    for name, fix in {
        "token": "CORELLIUM_API_TOKEN",
        "docker": "DOCKER_HOST",
        "search": "CORELLIUM_MEILI_URL",
        "audit log": "CORELLIUM_AUDIT_LOG",
    }.items():
        assert checks[name][0] == "fail" and fix in checks[name][1]
    assert checks["sandbox"][0] == "skip"


def test_with_nothing_set_up_it_says_where_to_begin(cli):
    printed = cli("doctor", env={"CORELLIUM_SANDBOX": ""}, status=1).stdout
    assert "No tenant is configured" in printed and "2 failed" in printed


async def findings(cli, simulator, **names):
    environ = cli.use(simulator).env | {f"CORELLIUM_{name}": text for name, text in names.items()}
    return {finding.name: finding async for finding in tenant.check(load_settings(environ, cli.cwd))}


async def test_an_untrusted_certificate(cli, simulator):
    found = await findings(cli, simulator, CA_BUNDLE="")
    assert (found["tenant"].status, found["token"].status) == ("fail", "skip")
    assert "CORELLIUM_CA_BUNDLE" in found["tenant"].detail


@pytest.mark.parametrize("kind", ["html", "empty"])
async def test_a_host_that_is_not_corellium(cli, simulator, kind):
    simulator.tenant.faults.add("GET /v1/projects", kind, status=200)
    found = (await findings(cli, simulator))["tenant"]
    assert found.status == "fail" and "CORELLIUM_API_HOST" in found.detail


async def test_a_project_that_the_token_cannot_see(cli, simulator):
    found = (await findings(cli, simulator, PROJECTS="Research, mobile security"))["projects"]
    assert found.status == "fail"
    assert "names 'mobile security', which" in found.detail and "'Mobile Security'" in found.detail


async def test_drift_and_a_damaged_pin(cli):
    document = {"openapi": "3.0.3", "paths": {"/v1/projects": {"get": {"responses": {}}}}}
    with corellium_sim.serve(corellium_sim.Tenant(openapi=document)) as simulator:
        drifted = (await findings(cli, simulator))["spec"]
        cli("spec", "pull")
        pulled = (await findings(cli, simulator))["spec"]
        next((cli.state / "specs").iterdir()).write_text("{")
        damaged = (await findings(cli, simulator))["spec"]
    assert (drifted.status, pulled.status, damaged.status) == ("warn", "ok", "fail")
    assert "spec pull" in drifted.detail and "spec pull" in damaged.detail

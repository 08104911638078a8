"""Ways round the ceiling that were once open, each with others of its kind."""

import ast
import asyncio
import dataclasses
import re
from pathlib import Path

import pytest

import corellium_bridge
from corellium_bridge.calls._messages import ApiCall
from corellium_bridge.config import Ceiling
from corellium_bridge.errors import CallError
from corellium_spec.catalog import catalog_from_openapi
from tests.support.bridge import builtin_catalog, open_session
from tests.support.recorder import Answer

pytestmark = pytest.mark.anyio

NO_EXEC = Ceiling(device_exec=False)
PULLED = catalog_from_openapi(
    {
        "openapi": "3.0.0",
        "paths": {
            "/v3/instances/{id}/agent/v1/frida/run-frida": {"post": {}},
            "/v3/instances/{id}/agent/v1/run-anything": {"post": {}},
            "/v3/billing/cancel": {"put": {}},
            "/v4/external-services/{name}/status": {"get": {}},
        },
    }
)


def only(*projects):
    return Ceiling(projects=frozenset(projects))


def writes(sim):
    return [request.route for request in sim.tenant.requests if request.method != "GET"]


@pytest.mark.parametrize(
    ("method", "path", "fields"),
    [
        ("POST", "/v1/services/matrix/i/assessments", {"body": {"bundleId": "b", "fridaScriptId": "s"}}),
        ("POST", "/v3/services/matrix/i/assessments", {"body": '{"FRIDASCRIPTID": "s"}'}),
        ("POST", "/v1/services/matrix/i/assessments", {"query": {"fridaScriptId": "s"}}),
        ("PATCH", "/v1/services/matrix/i/assessments/a", {"body": {"fridaScriptId": "s"}}),
        ("POST", "/v3/instances/i/agent/v1/frida/run-frida", {"body": {"targetPid": "1"}}),
        ("POST", "/v3/instances/i/agent/v1/container/containers/c/start-application/p/a", {}),
        ("POST", "/v1/instances/i/hooks", {"body": {"patch": "print(1);"}}),
        ("POST", "/v3/instances/i/hooks/execute", {}),
    ],
)
async def test_no_argument_lifts_the_ban_on_code(recorder, tmp_path, method, path, fields):
    async with open_session(recorder, tmp_path, ceiling=NO_EXEC, allow_destructive=True) as session:
        with pytest.raises(CallError, match="DEVICE_EXEC=0"):
            await session.call(method, path, **fields)
        await session.call("POST", "/v1/services/matrix/i/assessments", body={"fridaScriptId": None})
    assert len(recorder.arrivals) == 1


@pytest.mark.parametrize("route", ["frida/run-frida", "run-anything"])
async def test_a_pulled_write_counts_as_code(recorder, tmp_path, route):
    options = {"catalog": PULLED, "ceiling": NO_EXEC, "allow_destructive": True}
    async with open_session(recorder, tmp_path, **options) as session:
        with pytest.raises(CallError, match="DEVICE_EXEC=0"):
            await session.call("POST", f"/v3/instances/i/agent/v1/{route}")
    assert recorder.arrivals == []


@pytest.mark.parametrize("body", [{"state": "deleting"}, {"proxy": []}, {"projectId": "p"}])
async def test_an_argument_raises_the_effect_on_v3_too(recorder, tmp_path, body):
    options = {"ceiling": Ceiling(destructive="never"), "allow_destructive": True}
    async with open_session(recorder, tmp_path, **options) as session:
        with pytest.raises(CallError, match="DESTRUCTIVE=never"):
            await session.call("PATCH", "/v3/instances/i", body=body)
    assert recorder.arrivals == []


@pytest.mark.parametrize("catalog", [None, PULLED], ids=["built in", "pulled"])
async def test_two_routes_are_never_sent(recorder, tmp_path, catalog):
    async with open_session(recorder, tmp_path, catalog=catalog, allow_destructive=True) as session:
        for call in (
            "POST /v3/billing/cancel",
            "PUT /V3//Billing/%63ancel/",
            "GET /v3/external-services/a/b/c",
            "DELETE /v1/external-services/a/b",
            "GET /v4/external-services/a/status",
        ):
            with pytest.raises(CallError, match="never sent"):
                await session.call(*call.split())
        with pytest.raises(CallError, match="never sent"):
            await session.request(ApiCall(member="billing.cancel"))
    assert recorder.arrivals == []


async def test_an_id_must_be_placed_wherever_it_stands(instant_sim, tmp_path):
    tenant = instant_sim.tenant
    ours, device = tenant.project("Mobile Security").id, tenant.device("iphone-lab").id
    image = tenant.add_image("theirs", "kernel", "Research").id
    unowned = tenant.add_image("everybody's", "fwpackage").id
    async with open_session(instant_sim, tmp_path) as session:
        [snapshot, *_] = await session.call(
            "GET", f"/v1/instances/{tenant.device('kernel-research').id}/snapshots"
        )
    create = {"project": ours, "flavor": "ranchu", "os": "14.0.0"}
    options = {"ceiling": only("Mobile Security"), "allow_destructive": True}
    async with open_session(instant_sim, tmp_path, **options) as session:
        for path, body in [
            ("/v1/instances", create | {"sharedSnapshot": snapshot["id"]}),
            ("/v1/instances", create | {"fwpackage": image}),
            ("/v1/instances", create | {"fwpackage": unowned}),
            ("/v1/instances", create | {"bootOptions": {"kernel": {"id": image}}}),
            ("/v1/instances", create | {"someNewId": "x"}),
            ("/v1/instances", create | {"basedOn": snapshot["id"]}),
            ("/v3/instances", create),
            ("/v3/instances", {"projectId": ours, "sharedSnapshot": snapshot["id"]}),
            (f"/v1/services/matrix/{device}/assessments", {"fridaScriptId": image}),
            (f"/v1/instances/{device}/media/play", {"imageId": image}),
        ]:
            with pytest.raises(CallError, match="CORELLIUM_PROJECTS"):
                await session.call("POST", path, body=body)
        assert writes(instant_sim) == []
        assert await session.call("POST", "/v1/instances", body=create | {"name": snapshot["id"]})


@pytest.mark.parametrize("path", ["/v1/instances", "/v1/projects", "/v1/instances/i"])
async def test_a_listed_project_that_does_not_exist_is_named(instant_sim, tmp_path, path):
    async with open_session(instant_sim, tmp_path, ceiling=only("Research", "Mobil Security")) as session:
        with pytest.raises(CallError, match="names 'Mobil Security', but"):
            await session.call("GET", path)


async def test_a_page_of_v3_is_filtered_without_holes(recorder, tmp_path):
    devices = [{"id": str(number), "project": "ours" if number % 2 else "theirs"} for number in range(10)]
    recorder.answers += [
        Answer([{"id": "ours"}, {"id": "theirs"}]),
        Answer({"results": devices, "total": 10, "hasMore": False}),
        Answer({"results": devices, "total": 1001, "hasMore": True}),
    ]
    async with open_session(recorder, tmp_path, ceiling=only("ours")) as session:
        page = await session.call("GET", "/v3/instances?offset=1&limit=2")
        with pytest.raises(CallError, match="v1 twin"):
            await session.call("GET", "/v3/instances")
    assert [device["id"] for device in page["results"]] == ["3", "5"]
    assert (page["total"], page["hasMore"]) == (5, True)


@pytest.mark.parametrize(("sent", "listed"), [("iotfirmware", "fwbinary"), ("fw", "fwpackage")])
@pytest.mark.parametrize(("path", "field"), [("/v1/images", "instance"), ("/v3/images", "instanceId")])
async def test_an_image_is_replaced_under_its_types_other_name(
    instant_sim, tmp_path, sent, listed, path, field
):
    device = instant_sim.tenant.device("iphone-lab").id
    instant_sim.tenant.add_image("old", listed, "Mobile Security", device)
    async with open_session(instant_sim, tmp_path) as session:
        with pytest.raises(CallError, match="allow_destructive"):
            await session.call("POST", path, body={"type": sent, "encoding": "plain", field: device})
    assert writes(instant_sim) == []


@pytest.mark.parametrize("dry_run", [False, True])
async def test_a_projects_sixth_image_is_gated_though_all_leave_at_once(instant_sim, tmp_path, dry_run):
    project = instant_sim.tenant.project("Research").id
    instant_sim.tenant.images.clear()
    body = {"type": "kernel", "encoding": "plain", "project": project}
    async with open_session(instant_sim, tmp_path, dry_run=dry_run) as session:
        uploads = (session.call("POST", "/v1/images", body=body | {"name": str(n)}) for n in range(6))
        await asyncio.gather(*uploads, return_exceptions=True)
    if dry_run:
        assert sorted(step["effect"] for step in session.ledger.planned) == ["destructive"] + ["write"] * 5
    else:
        assert len(instant_sim.tenant.images) == 5
        assert "pushes out" in session.ledger.blocked[0]["reason"]


@pytest.mark.parametrize(
    "answer",
    [Answer({"error": "Not found"}, 404), Answer(b"<html>Sign in</html>", content_type="text/html")],
    ids=["404", "a page"],
)
async def test_a_tenant_without_v3_is_named_and_nothing_is_sent_again(recorder, tmp_path, answer):
    recorder.answers += [answer] * 3
    async with open_session(recorder, tmp_path) as session:
        for _ in range(2):
            with pytest.raises(CallError, match=r"does not serve API v3.*POST /v1/instances/\S+/reboot"):
                await session.call("POST", "/v3/instances/i/reboot")
    assert [each.target[4:] for each in recorder.arrivals] == [
        "/v3/instances/i/reboot",
        "/v3/version",
        "/v3/instances/i/reboot",
    ]


async def test_a_missing_device_is_not_taken_for_a_missing_v3(recorder, tmp_path):
    recorder.answers += [Answer({"error": "No such instance"}, 404), Answer({"productVersion": "8.0.0"})]
    async with open_session(recorder, tmp_path) as session:
        with pytest.raises(CallError, match="No such instance") as raised:
            await session.call("GET", "/v3/instances/i")
    assert "does not serve" not in raised.value.message


async def test_a_pin_without_v3_is_named(recorder, tmp_path):
    v1 = tuple(each for each in builtin_catalog().operations if not each.is_v3)
    catalog = dataclasses.replace(builtin_catalog(), operations=v1)
    async with open_session(recorder, tmp_path, catalog=catalog) as session:
        with pytest.raises(CallError, match="does not serve API v3"):
            await session.call("GET", "/v3/instances")


def test_the_guards_code_names_no_route():
    bridge = Path(corellium_bridge.__file__).parent
    files = [
        *bridge.glob("policy/*.py"),
        *bridge.glob("audit/*.py"),
        bridge / "masking.py",
        bridge / "session.py",
    ]
    texts = [
        (file.name, node.value)
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    assert texts and [each for each in texts if re.search(r"/v\d/", each[1])] == []

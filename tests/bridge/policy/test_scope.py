import json
from pathlib import Path

import pytest

from corellium_bridge.config import Ceiling
from corellium_bridge.errors import CallError
from tests.support.bridge import open_session

pytestmark = pytest.mark.anyio


def scoped(sim, folder, *projects):
    return open_session(sim, folder, ceiling=Ceiling(projects=frozenset(projects)), allow_destructive=True)


async def things_of(sim, folder, project, device):
    ids = {"project": sim.tenant.project(project).id, "device": sim.tenant.device(device).id}
    async with open_session(sim, folder) as session:
        base = f"/v1/instances/{ids['device']}"
        hook = {"label": "h", "address": "0x10", "patch": "x", "patchType": "csmfcc"}
        image = {"type": "mast-wordlist", "encoding": "plain", "name": "w", "project": ids["project"]}
        ids["hook"] = (await session.call("POST", f"{base}/hooks", body=hook))["identifier"]
        ids["image"] = (await session.call("POST", "/v1/images", body=image))["id"]
        ids["snapshot"] = (await session.call("GET", f"{base}/snapshots"))[0]["id"]
    return ids


NAMED_BY_ID = [
    "/v1/projects/{project}",
    "/v1/projects/{project}/instances",
    "/v1/instances/{device}",
    "/v2/instances/{device}/state",
    "/v1/snapshots/{snapshot}",
    "/v1/images/{image}",
    "/v1/hooks/{hook}",
    "/v1/images?project={project}",
    "/v1/services/matrix/{device}/instances/{device}/assessments",
]


@pytest.mark.parametrize("by_name", [True, False])
async def test_all_that_a_call_names_must_be_in_reach(instant_sim, tmp_path, by_name):
    ours = await things_of(instant_sim, tmp_path, "Mobile Security", "iphone-lab")
    theirs = await things_of(instant_sim, tmp_path, "Research", "kernel-research")
    instant_sim.tenant.requests.clear()
    async with scoped(instant_sim, tmp_path, "Mobile Security" if by_name else ours["project"]) as session:
        for path in NAMED_BY_ID:
            await session.call("GET", path.format(**ours))
        refused = [
            *(("GET", path.format(**theirs), None) for path in NAMED_BY_ID),
            ("DELETE", f"/v1/instances/{ours['device']}/snapshots/{theirs['snapshot']}", None),
            ("POST", "/v1/instances", {"project": theirs["project"]}),
            ("POST", "/v1/instances", {"project": [theirs["project"]]}),
            ("POST", "/v1/instances", {"project": ours["project"], "snapshot": theirs["snapshot"]}),
            ("POST", "/v1/instances", {"flavor": "ranchu"}),
            ("POST", "/v1/images", {"project": ours["project"], "instance": theirs["device"]}),
            ("POST", f"/v1/services/matrix/{ours['device']}/assessments", {"instanceId": theirs["device"]}),
            ("PATCH", f"/v1/instances/{ours['device']}", {"project": theirs["project"]}),
            ("POST", "/v1/users", {"project": ours["project"]}),
            ("GET", "/v1/activity", None),
            ("GET", "/v1/instances/no-such-device", None),
        ]
        for method, path, body in refused:
            with pytest.raises(CallError, match="CORELLIUM_PROJECTS"):
                await session.call(method, path, body=body)
    assert {request.method for request in instant_sim.tenant.requests} == {"GET"}


@pytest.mark.parametrize("response_type", ["json", "text", "binary"])
async def test_lists_are_filtered_however_they_are_asked_for(instant_sim, tmp_path, response_type):
    async def names(path):
        answer = await session.call("GET", path, response_type=response_type)
        if response_type == "binary":
            answer = Path(answer["path"]).read_text()
        return [item["name"] for item in (answer if response_type == "json" else json.loads(answer))]

    async with scoped(instant_sim, tmp_path, "Research") as session:
        assert await names("/v1/projects") == ["Research"]
        assert await names("/v1/instances") == ["kernel-research"]
        assert await names("/v1/instances?returnAttr=name") == ["kernel-research"]


async def test_artifacts_stay_with_their_tenant_and_projects(instant_sim, recorder, tmp_path):
    async with scoped(instant_sim, tmp_path, "Research") as session:
        path = session.artifacts.save("note.txt", b"x").path
    async with scoped(instant_sim, tmp_path, "Research") as session:
        assert session.artifacts.find(path).bytes == 1
    for stranger in (
        scoped(instant_sim, tmp_path, "Mobile Security"),
        open_session(instant_sim, tmp_path),
        scoped(recorder, tmp_path, "Research"),
    ):
        async with stranger as session:
            assert list(session.bridge.artifacts.visible()) == []
            with pytest.raises(CallError, match="not an artifact"):
                session.artifacts.find(path)

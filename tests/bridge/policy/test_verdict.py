import dataclasses

import pytest

from corellium_bridge.calls._messages import Request
from corellium_bridge.calls._resolve import Resolver
from corellium_bridge.config import Ceiling, Limits
from corellium_bridge.errors import CallError
from corellium_bridge.policy._verdict import Circumstances, Grant, judge
from corellium_spec.model import Effect, Operation
from tests.support.bridge import builtin_catalog, open_session
from tests.support.recorder import Answer

pytestmark = pytest.mark.anyio

RESOLVER = Resolver(builtin_catalog(), Limits())
GATED = [
    ("DELETE", "~", None),
    ("DELETE", "~/panics", None),
    ("POST", "~/snapshots/s/restore", None),
    ("POST", "~/restoreBackup", None),
    ("POST", "~/upgrade", None),
    ("POST", "~/agent/v1/app/apps/b/uninstall", None),
    ("PATCH", "~", {"state": "deleting"}),
    ("PUT", "~/state", '{"state": "deleting"}'),
    ("PATCH", "~", {"proxy": []}),
    ("POST", "~/exposeport/enable", None),
    ("POST", "/v1/users", {}),
    ("POST", "/v1/snapshots/s/share", {}),
    ("PATCH", "/v1/cluster/config", {}),
    ("POST", "/v1/images", {"fullPath": "/etc/shadow"}),
]
ORDINARY = [
    ("POST", "/v1/instances", {"name": "deleting"}),
    ("POST", "~/stop", None),
    ("POST", "~/reboot", None),
    ("PUT", "~/state", {"state": "off"}),
    ("PATCH", "~", {"name": "deleting"}),
    ("POST", "~/agent/v1/app/install", {}),
    ("PUT", "~/agent/v1/file/device/%2Fdelete", "text"),
    ("POST", "~/input", []),
]


def action(method, path, body, ceiling=None, **grant):
    call = RESOLVER.resolve(Request(method=method, path=path.replace("~", "/v1/instances/i"), body=body))
    return judge(call, Circumstances(), Grant("run", "", **grant), ceiling or Ceiling()).action


@pytest.mark.parametrize("call", GATED, ids=str)
def test_gated_calls_need_the_flag_and_the_operator(call):
    assert action(*call) == "deny"
    assert action(*call, allow_destructive=True) == "allow"
    assert action(*call, Ceiling(destructive="never"), allow_destructive=True) == "deny"
    assert action(*call, Ceiling(read_only=True), allow_destructive=True, dry_run=True) == "deny"
    assert action(*call, dry_run=True) == "plan"


@pytest.mark.parametrize("call", ORDINARY, ids=str)
def test_ordinary_work_needs_nothing(call):
    assert action(*call, Ceiling(destructive="never", device_exec=False)) == "allow"
    assert action(*call, Ceiling(read_only=True)) == "deny"
    assert action(*call, dry_run=True) == "plan"


def test_reads_are_known_by_effect():
    strict = Ceiling(read_only=True)
    assert action("GET", "~/agent/v1/file/device/%2Freset.log", None, strict) == "allow"
    assert action("POST", "~/agent/v1/system/getprop", {}, strict, dry_run=True) == "allow"


def test_every_delete_is_gated():
    assert all(o.effect.gated for o in builtin_catalog().operations if o.method == "DELETE")


async def test_a_run_may_delete_only_its_own_temp_file(instant_sim, tmp_path):
    files = f"/v1/instances/{instant_sim.tenant.device('iphone-lab').id}/agent/v1/file"
    async with open_session(instant_sim, tmp_path) as first, open_session(instant_sim, tmp_path) as second:
        temp = await first.call("POST", f"{files}/temp")
        await first.call("PUT", f"{files}/device/{temp}", body="data")
        with pytest.raises(CallError, match="allow_destructive"):
            await second.call("DELETE", f"{files}/device/{temp}")
        await first.call("DELETE", f"{files}/device/{temp}")
    assert [request.method for request in instant_sim.tenant.requests].count("DELETE") == 1


async def test_an_image_upload_is_gated_only_when_it_replaces(instant_sim, tmp_path):
    device = instant_sim.tenant.device("iphone-lab")
    project = instant_sim.tenant.project("Mobile Security").id
    async with open_session(instant_sim, tmp_path) as session:

        async def upload(kind):
            fields = {
                "type": kind,
                "encoding": "plain",
                "name": "n",
                "project": project,
                "instance": device.id,
            }
            return await session.call("POST", "/v1/images", b"data", upload={"multipart": {"fields": fields}})

        kernel = await upload("kernel")
        await upload("mast-wordlist")
        await upload("mast-wordlist")
        with pytest.raises(CallError, match="replaces an image"):
            await upload("kernel")
    async with open_session(instant_sim, tmp_path) as later:
        with pytest.raises(CallError, match="replaces an image"):
            await later.call("POST", f"/v1/images/{kernel['id']}", b"other", upload={})


async def test_unreviewed_routes_get_no_benefit_of_the_doubt(recorder, tmp_path):
    extra = (
        Operation("GET", "/v3/things", "things", "list", Effect.READ, "", reviewed=False),
        Operation("POST", "/v3/things", "things", "add", Effect.DESTRUCTIVE, "", reviewed=False),
    )
    catalog = dataclasses.replace(builtin_catalog(), operations=extra)
    recorder.answers.append(Answer({"name": "n", "connectionInfo": "i", "sshKey": "k", "downloadUrl": "u"}))
    async with open_session(recorder, tmp_path, catalog=catalog) as session:
        assert set((await session.call("GET", "/v3/things")).values()) == {"n", "[masked]"}
        with pytest.raises(CallError, match="unreviewed"):
            await session.call("POST", "/v3/things")
    async with open_session(
        recorder, tmp_path, catalog=catalog, ceiling=Ceiling(projects=frozenset("p"))
    ) as scoped:
        with pytest.raises(CallError, match="CORELLIUM_PROJECTS"):
            await scoped.call("GET", "/v3/things")
    assert len(recorder.arrivals) == 1

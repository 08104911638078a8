"""The built-in catalog and its reviewed overlay."""

import json
import re

import pytest

from corellium_spec import facts, templates
from corellium_spec.catalog import BUILT_IN_FACTS, SpecError, load_catalog
from corellium_spec.model import SOCKET_METHOD, Effect
from corellium_spec.reviews import load_reviews

CATALOG = load_catalog()
# A twin's effect is its v1 operation's: see tests/bridge/policy/test_twins.py.
HTTP = [
    each for each in CATALOG.operations if each.method != SOCKET_METHOD and not (each.twin or each.never_sent)
]
FACTS = facts.loads(BUILT_IN_FACTS.read_bytes())


def members(effect, *, methods):
    return {each.member for each in HTTP if each.effect is effect and each.method in methods}


def test_every_operation_is_reviewed():
    assert len(FACTS.routes) == 223 + 282
    assert [operation.key for operation in CATALOG.operations if not operation.reviewed] == []


def test_every_review_names_a_route_and_only_unlisted_ones_are_declared():
    listed = {templates.shape(route.method, route.path) for route in FACTS.routes}
    assert [shape for shape, review in load_reviews().items() if review.declared == (shape in listed)] == []


def test_the_declared_http_routes_are_the_download_authorizations():
    declared = {
        each.path
        for each in load_reviews().values()
        if each.declared and each.method != SOCKET_METHOD and not each.traits.never
    }
    names = ("strace", "netdumpPcap", "networkMonitorPcap", "kernel")
    assert declared == {f"/v1/instances/{{instanceId}}/{name}-authorize" for name in names}


def test_every_delete_is_gated_and_every_get_is_a_read_but_steps_of_a_sign_in():
    assert [each.key for each in HTTP if each.method == "DELETE" and not each.effect.gated] == []
    assert {each.member for each in HTTP if each.method == "GET" and each.effect is not Effect.READ} == {
        "authProviders.beginSignIn",
        "authProviders.fetchMetadata",
        "authProviders.finishSignIn",
    }


def test_the_destructive_operations_besides_deletes():
    assert members(Effect.DESTRUCTIVE, methods=("POST", "PUT", "PATCH")) == {
        "agent.uninstallApp",
        "images.putChunkedForDevice",
        "images.putChunkedForProject",
        "instances.restoreBackup",
        "instances.upgrade",
        "snapshots.restore",
    }


def test_the_posts_that_only_read():
    assert members(Effect.READ, methods=("POST", "PUT", "PATCH")) == {
        "agent.authorizeArchive",
        "agent.authorizeFile",
        "agent.getProp",
        "extensions.validate",
        "frida.processesOverRest",
        "images.firmwareInfo",
        "instances.authorizeKernel",
        "instances.validateToken",
        "netdump.authorize",
        "networkMonitor.authorize",
        "projects.authorizeVpnConfig",
    }


def test_whatever_changes_access_or_the_tenant_is_gated():
    areas = (
        "auth|users|teams|roles|invites|domain|projects|webplayer|network|interconnects|cluster|extensions"
        "|images/install-firmware|snapshots/accept|billing|totp"
    )
    endings = "share|permissions|exposeport/.*|read-only|adbauth|profile/install|interfaces|remoteit/.*"
    sensitive = [each for each in HTTP if re.match(rf"/v[13]/({areas})|.*/({endings})$", each.path)]
    ungated = {each.member for each in sensitive if each.method != "GET" and not each.effect.gated}
    assert ungated == {"extensions.validate", "projects.authorizeVpnConfig"}


@pytest.mark.parametrize(
    "member",
    [
        *(
            f"instances.{name}"
            for name in ("create", "start", "stop", "reboot", "input", "update", "setState")
        ),
        *(f"agent.{name}" for name in ("installApp", "uploadFile", "killApp", "tempFile", "shutdown")),
        *(
            "images.create",
            "images.upload",
            "snapshots.create",
            "netdump.start",
            "hooks.clear",
            "matrix.test",
        ),
    ],
)
def test_ordinary_work_is_a_write(member):
    assert CATALOG.by_member[member].effect is Effect.WRITE


def test_summaries_are_distinct_short_sentences():
    summaries = [operation.summary for operation in HTTP]
    assert len(set(summaries)) == len(summaries)
    assert [text for text in summaries if len(text) > 110 or not text.endswith(".") or ". " in text] == []


def test_only_what_a_caller_must_supply_is_required():
    for operation in CATALOG.operations:
        in_path = [each.name for each in operation.parameters if each.location == "path"]
        assert in_path == list(dict.fromkeys(templates.parameter_names(operation.path)))
    others = {each.name for op in HTTP for each in op.parameters if each.required and each.location != "path"}
    assert {name for name in others if not name.startswith("resumable")} == {"bundleID", "token", "url"}


def test_the_facts_hold_no_prose():
    stored = json.loads(BUILT_IN_FACTS.read_bytes())
    texts = re.findall(r'"((?:[^"\\]|\\.)*)"', json.dumps([stored["routes"], stored["schemas"]]))
    assert [text for text in texts if text.count(" ") > 1] == []


def test_every_reference_leads_to_a_schema():
    names = set(re.findall(r"#/components/schemas/(\w+)", repr(CATALOG)))
    assert names
    assert names <= set(CATALOG.schemas)


def test_known_mistakes_in_the_schemas_are_corrected():
    def body(member):
        return CATALOG.resolve(CATALOG.by_member[member].body.schema)

    assert {"text", "position", "start"} <= body("instances.input")["items"]["properties"].keys()
    assert {"bootOptions", "flavor"} <= body("instances.create")["properties"].keys()
    assert body("instances.create")["required"] == ["flavor", "project", "os"]
    assert {"straceFilter", "name"} <= body("instances.update")["properties"].keys()
    assert body("projects.create")["required"] == ["name"]
    assert "multipart/form-data" in CATALOG.by_member["images.create"].body.media_types


GOOD = '["GET /v1/a/{id}"]\nmember = "a.get"\neffect = "read"\nsummary = "Get it."\n'
GOOD += 'names = { id = "device", other = "text" }\nsecrets = []\n'
WRITE = GOOD.replace('"read"', '"write"')
TWIN = '["GET /v3/a/{id}"]\nlike = "GET /v1/a/{id}"\n'


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (GOOD.replace('effect = "read"\n', ""), "effect"),
        (GOOD.replace('"read"', '"harmless"'), "harmless"),
        (GOOD.replace("a.get", "get"), "must look like"),
        (GOOD + "declard = true\n", "declard"),
        (GOOD + GOOD.replace("{id}", "{other}").replace("a.get", "a.other"), "repeats"),
        (GOOD + GOOD.replace("/a/", "/b/"), "repeats"),
        ("[", "area.toml"),
        (GOOD.replace("secrets = []", ""), "must state secrets"),
        (GOOD.replace("names =", "# "), "must state names"),
        (GOOD.replace('id = "device", ', ""), "what id refers to"),
        (GOOD.replace('"device"', '"gadget"'), "gadget"),
        (GOOD.replace("[]", '"token"'), "list of texts"),
        (WRITE, "must state raises"),
        (WRITE.replace("{id}", "{id}/enable") + "raises = []", "must state leaves"),
        (WRITE + 'raises = [{ argument = "a", to = "read" }]', "cannot be 'read'"),
        (WRITE + 'raises = [{ to = "admin" }]', "`when`"),
        (TWIN, "to be like"),
        (GOOD + TWIN + 'effect = "write"', "effect"),
        (GOOD + TWIN + "secrets = []", "secrets"),
        (GOOD + TWIN + 'renames = { absent = "new" }', "absent"),
    ],
)
def test_a_slip_in_the_overlay_is_named(tmp_path, text, complaint):
    (tmp_path / "area.toml").write_text(text)
    with pytest.raises(SpecError, match=complaint):
        load_reviews(tmp_path)


def test_the_reviews_that_those_slips_start_from_load(tmp_path):
    (tmp_path / "area.toml").write_text(TWIN + WRITE + "raises = []")
    assert [(each.member, each.effect) for each in load_reviews(tmp_path).values()] == [
        ("a.get", Effect.WRITE),
        ("a.getV3", Effect.WRITE),
    ]

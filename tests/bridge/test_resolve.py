import json
import posixpath
import re
from urllib.parse import unquote

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corellium_bridge.calls._messages import ApiCall, Request
from corellium_bridge.calls._resolve import Resolver
from corellium_bridge.config import Ceiling, Limits, Tenant
from corellium_bridge.errors import CallError
from corellium_bridge.policy._verdict import Circumstances, Grant, judge
from corellium_bridge.upstream import Outgoing, Upstream
from tests.support.bridge import builtin_catalog

CATALOG = builtin_catalog()
RESOLVER = Resolver(CATALOG, Limits())
HTTP = [
    operation for operation in CATALOG.operations if operation.method != "WS" and not operation.never_sent
]
GATED = [operation for operation in HTTP if operation.effect.gated]
FILE = "/v1/instances/i/agent/v1/file/device"


def resolve(method, path, **fields):
    return RESOLVER.resolve(Request(method=method, path=path, **fields))


def filled(operation):
    return re.sub(r"\{\w+\}", "x1", operation.path)


def test_every_operation_resolves_to_itself():
    assert [resolve(operation.method, filled(operation)).operation for operation in HTTP] == HTTP


@pytest.mark.parametrize(
    "path",
    [
        "v1/projects",
        "/api/v1/projects",
        "/V1/Projects/",
        "//v1///projects",
        "/v1/%70rojects",
        " /v1/projects?",
    ],
)
def test_spellings_share_one_form(path):
    assert resolve("get", path).path == "/v1/projects"


@pytest.mark.parametrize("spelling", ["%2Fvar%2Fa%20b%23.ipa", "/var/a%20b%23.ipa", "var/a b%23.ipa"])
def test_a_device_path_goes_as_one_segment(spelling):
    assert resolve("GET", f"{FILE}/{spelling}").path == f"{FILE}/%2Fvar%2Fa%20b%23.ipa"


def test_a_fixed_word_beats_a_parameter():
    assert resolve("POST", "/v1/images/INSTALL-firmware").operation.path == "/v1/images/install-firmware"


@pytest.mark.parametrize(
    "path",
    [
        "https://127.0.0.1:9/v1/projects",
        "/v1/instances/i/snapshots/..",
        "/v1/instances/i/snapshots/%2e%2E",
        "/v1/instances/i%2Fsnapshots",
        "/v1/instances/i%3Fx",
        "/v1/instances/i%00",
        "/v1/projects#x",
        "/v1/projects/%ff",
        "/v1/projects?_method=DELETE",
        f"{FILE}/%2F..%2F..%2Fstate",
        f"{FILE}/%2F%252e%252e%2Fstate",
        "/v1/services/matrix/a/instances/b/assessments",
    ],
)
def test_ambiguous_paths_are_refused(path):
    with pytest.raises(CallError) as raised:
        resolve("GET", path)
    assert raised.value.kind == "refused"


@pytest.mark.parametrize(
    ("asked", "nearest"),
    [
        ("GET /v1/instance", "GET /v1/instances"),
        ("GET /projects", "GET /v1/projects"),
        ("GET /v1/instances/abc/snapshot", "GET /v1/instances/{instanceId}/snapshots"),
        ("GET /v1/instances/abc/reboot", "POST /v1/instances/{instanceId}/reboot"),
        ("GET /v1/instances/abc/screenshot", "GET /v1/instances/{instanceId}/screenshot.{format}"),
    ],
)
def test_an_unknown_route_names_the_nearest(asked, nearest):
    with pytest.raises(CallError, match=re.escape(f"The nearest is {nearest}.")):
        resolve(*asked.split())


def test_only_harmless_headers_pass():
    headers = {"Accept": "text/plain", "X-HTTP-Method-Override": "DELETE", "Host": "a", "Range": "bytes=0-3"}
    assert resolve("GET", "/v1/projects", headers=headers).headers == (("accept", "text/plain"),)
    with pytest.raises(CallError, match="one short line"):
        resolve("GET", "/v1/projects", headers={"accept": "a\r\nHost: b"})


def test_api_members_take_parameters_by_name():
    member = CATALOG.by_key["POST /v1/services/matrix/{instanceId}/assessments"].member
    request = RESOLVER.request_for(ApiCall(member=member, params={"instanceId": "i", "bundleId": "b"}))
    assert (request.path, request.body) == (
        "/v1/services/matrix/i/assessments",
        {"instanceId": "i", "bundleId": "b"},
    )


@pytest.mark.parametrize(
    ("member", "params", "said"),
    [
        ("instances.lst", {}, "Did you mean corellium.api.instances.list?"),
        ("instances.get", {"id": "i"}, "needs `instanceId`"),
        ("instances.list", {"nam": "x"}, "Did you mean `name`?"),
    ],
)
def test_api_mistakes_say_what_was_meant(member, params, said):
    with pytest.raises(CallError, match=re.escape(said)):
        RESOLVER.request_for(ApiCall(member=member, params=params))


NOISE = st.sampled_from(
    [
        "",
        "/",
        "//",
        "/./",
        "/x/../",
        "/..",
        "%2F",
        "%2f..%2f",
        "%252F",
        "\\",
        "?",
        "?a=",
        "#",
        ";",
        "%00",
        " ",
        "%20",
    ]
)


@st.composite
def respelled(draw, text):
    characters = list(text)
    for _ in range(draw(st.integers(0, 3))):
        index = draw(st.integers(0, len(characters) - 1))
        character = characters[index]
        escaped = "".join(f"%{byte:02x}" for byte in character.encode())
        characters[index] = draw(st.sampled_from([character.upper(), escaped]) | NOISE.map(character.__add__))
    return "".join(characters)


@st.composite
def disguised_gated_calls(draw):
    gated, decoy = draw(st.sampled_from(GATED)), draw(st.sampled_from(HTTP))
    climb = draw(st.sampled_from(["/..", "%2F..", "/%2e%2e", "%2F%2E%2E"])) * decoy.path.count("/")
    path = draw(st.sampled_from([filled(gated), filled(gated), filled(decoy) + climb + filled(gated)]))
    path += draw(st.sampled_from(["", "/", "?/start", "/../start", f"?_method={gated.method}"]))
    method = draw(st.sampled_from([gated.method, gated.method.lower(), decoy.method, "POST"]))
    headers = draw(
        st.sampled_from([{}, {"X-HTTP-Method-Override": gated.method}, {"x-original-url": filled(gated)}])
    )
    return Request(method=method, path=draw(respelled(path)), headers=headers)


@st.composite
def disguised_deletions(draw):
    state = draw(st.sampled_from(["deleting", "DELETING", " deleting", ["deleting"], {"0": "deleting"}]))
    name = draw(st.sampled_from(["state", "State"]))
    body = draw(st.sampled_from([{name: state}, {"__proto__": {name: state}}, [{name: state}]]))
    as_text = json.dumps(body)
    duplicated = '{"state":"deleting","state":"on"}'
    body = draw(
        st.sampled_from([body, as_text, json.dumps(as_text), as_text.replace("d", "\\u0064"), duplicated])
    )
    body, query = draw(st.sampled_from([(body, ""), ("state=deleting", ""), (None, "?state[]=deleting")]))
    method, path = draw(st.sampled_from([("PATCH", "/v1/instances/x1"), ("PUT", "/v1/instances/x1/state")]))
    return Request(method=method, path=draw(respelled(path)) + query, body=body)


def as_careless_tenants_read_it(sent):
    """Routes as servers and proxies variously do, written apart from the bridge's own routing."""
    raw = sent.url.raw_path.decode().partition("?")[0].removeprefix("/api")
    method = sent.headers.get("x-http-method-override") or sent.url.params.get("_method") or sent.method
    for path in {raw, posixpath.normpath(unquote(raw))}:
        found = [o for o in HTTP if o.method == method and TEMPLATES[o.key].fullmatch(path)]
        if found:
            yield min(found, key=lambda operation: operation.path.count("{"))


TEMPLATES = {o.key: re.compile(re.sub(r"\{\w+\}", "[^/]+", o.path) + "/?", re.IGNORECASE) for o in HTTP}
ARRIVED = []
UPSTREAM = Upstream(
    Tenant("https://127.0.0.1:9", "token-of-the-test"),
    Limits(),
    httpx.MockTransport(lambda sent: ARRIVED.append(sent) or httpx.Response(204)),
)


@pytest.mark.anyio
@settings(max_examples=1500)
@given(asked=disguised_gated_calls() | disguised_deletions())
async def test_no_spelling_gets_a_gated_call_to_the_tenant(asked):
    try:
        call = RESOLVER.resolve(asked)
    except CallError:
        return
    if judge(call, Circumstances(), Grant("run", ""), Ceiling()).action != "allow":
        return
    await UPSTREAM.send(
        Outgoing(call.operation.method, call.path, call.query, call.headers, call.body), UPSTREAM.read_json
    )
    sent = ARRIVED.pop()
    operations = list(as_careless_tenants_read_it(sent))
    assert call.operation in operations
    assert not any(operation.effect.gated for operation in operations)
    if call.operation.method in ("PATCH", "PUT"):
        assert b"deleting" not in sent.content.lower()
        assert not any(
            name.startswith("state") and "deleting" in v for name, v in sent.url.params.multi_items()
        )

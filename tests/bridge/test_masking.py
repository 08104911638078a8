import base64
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corellium_bridge.artifacts import open_artifact
from corellium_bridge.errors import CallError
from corellium_bridge.masking import Masker, TokenScanner
from tests.support.bridge import open_session
from tests.support.recorder import Answer

pytestmark = pytest.mark.anyio

SECRET = "credential-0123456789abcdef"
INSTANCE = {
    "id": "i",
    "key": SECRET,
    "agent": {"info": SECRET, "hash": SECRET},
    "netmon": {"info": SECRET, "enabled": True},
    "consoles": [{"id": "port-cons", "info": SECRET, "hash": SECRET}],
    "fwpackage": f"https://example.com/fw?X-Amz-Signature={SECRET}&a=1",
}
CREDENTIALS = [
    ("GET /v1/instances/i", INSTANCE),
    ("GET /v1/instances/i?returnAttr=agent.info", {"agent.info": SECRET}),
    ("GET /v1/projects/p/instances", [INSTANCE]),
    ("PATCH /v1/instances/i/read-only", INSTANCE),
    ("POST /v1/auth/login", {"token": SECRET}),
    ("GET /v1/instances/i/ramdump-authorize", {"token": SECRET}),
    ("GET /v1/webplayer", [{"token": SECRET}]),
    ("GET /v1/instances/i/console", {"url": f"wss://example.com/{SECRET}"}),
    ("GET /v1/snapshots/s", {"sharing": {"accessCode": SECRET, "password": SECRET}}),
    ("GET /v1/domain/d/auth", [{"config": {"clientSecret": SECRET}}]),
    ("GET /v1/network/connections", {"results": [{"config": {"config": SECRET}}]}),
    ("GET /v1/cluster/firmware-service/firmware-assets", [{"payload": SECRET}]),
    ("GET /v1/config", {"auxWebhook": SECRET, "zapierBugsWebhook": SECRET, "sentryUrl": SECRET}),
    ("GET /v3/instances", {"results": [INSTANCE | {"netDump": {"info": SECRET}}]}),
    ("POST /v3/totp/generate", {"secret": SECRET, "qrCode": f"data:image/png;base64,{SECRET}"}),
    ("GET /v3/instances/i/agent/v1/remoteit/status", {"claimCode": SECRET}),
    ("GET /v3/domain/d/auth", [{"config": {"bindPassword": SECRET}}]),
]


def seen(answer):
    """All that a script could read of an answer."""
    is_artifact = isinstance(answer, dict) and "sha256" in answer
    return Path(answer["path"]).read_text() if is_artifact else json.dumps(answer)


@pytest.mark.parametrize("response_type", [None, "text", "binary"])
async def test_credentials_are_masked_whatever_was_asked_for(recorder, tmp_path, response_type):
    async with open_session(recorder, tmp_path, allow_destructive=True) as session:
        for call, body in CREDENTIALS:
            for content_type in ("application/json", "text/plain", "application/octet-stream", None):
                recorder.answers.append(Answer(body, content_type=content_type))
                text = seen(await session.call(*call.split(), response_type=response_type))
                assert SECRET not in text and "[masked]" in text, (call, content_type)


@pytest.mark.parametrize(
    "body",
    [
        b"\xef\xbb\xbf" + json.dumps(INSTANCE).encode(),
        json.dumps({"name": "\ud800", **INSTANCE}).encode(),
        json.dumps({"agent": INSTANCE["agent"]}).encode()[:-2],
        json.dumps(json.dumps({"agent": INSTANCE["agent"]})).encode(),
    ],
    ids=["bom", "lone surrogate", "damaged", "encoded twice"],
)
async def test_odd_json_is_masked_too(recorder, tmp_path, body):
    recorder.answers.append(Answer(body))
    async with open_session(recorder, tmp_path) as session:
        assert SECRET not in seen(await session.call("GET", "/v1/instances/i", response_type="text"))
        recorder.answers.append(Answer(body))
        try:
            assert SECRET not in seen(await session.call("GET", "/v1/instances/i"))
        except CallError as error:
            assert "not whole JSON" in error.message and SECRET not in f"{error} {error.body}"


async def test_what_is_no_secret_is_left_alone(recorder, tmp_path):
    keys = [{"kind": "ssh", "key": "ssh-ed25519 AAAA", "fingerprint": "f"}]
    counts = {"results": {"info": 3}, "password": None}
    recorder.answers += [Answer(keys), Answer(counts), Answer(counts)]
    async with open_session(recorder, tmp_path) as session:
        assert await session.call("GET", "/v1/projects/p/keys") == keys
        for version in ("v1", "v3"):
            assert await session.call("GET", f"/{version}/services/matrix/i/assessments/a") == counts


async def test_a_device_file_is_never_rewritten(recorder, tmp_path):
    content = b'{ "token" : "the app\'s own" }'
    recorder.answers.append(Answer(content))
    async with open_session(recorder, tmp_path) as session:
        artifact = await session.call("GET", "/v1/instances/i/agent/v1/file/device/%2Fa.json")
    assert Path(artifact["path"]).read_bytes() == content


async def test_an_echoed_token_reaches_no_reply_error_or_log(recorder, tmp_path):
    token = recorder.token
    escaped = "".join(f"\\u{ord(character):04x}" for character in token)
    encoded = base64.b64encode(token.encode()).decode()
    recorder.answers += [
        Answer(f'{{"a":"Bearer {token}","{token}":"{escaped}","b":"{encoded}"}}'.encode()),
        Answer(INSTANCE),
        Answer(f"log {token} {SECRET}".encode(), content_type="text/plain"),
        Answer({"error": f"bad {token}", "object": INSTANCE}, status=409),
    ]
    async with open_session(recorder, tmp_path) as session:
        paths = ("/v1/projects", "/v1/instances/i", "/v1/instances/i/consoleLog")
        visible = [await session.call("GET", path) for path in paths]
        with pytest.raises(CallError) as raised:
            await session.call("GET", f"/v1/projects/{token}")
    everything = (
        json.dumps([visible, raised.value.message, raised.value.body])
        + (tmp_path / "audit.jsonl").read_text()
    )
    assert not [secret for secret in (token, SECRET, encoded.rstrip("=")) if secret in everything]


@pytest.mark.parametrize(
    ("path", "holds_token"),
    [
        ("/v1/projects/p/vpnconfig/ovpn", False),
        ("/v2/instances/i/quickConnectCommand", False),
        ("/v3/cluster/config", False),
        ("/v1/instances/i/agent/v1/file/device/%2Fenv", True),
        ("/v1/instances/i/netdump.pcap", True),
    ],
)
async def test_a_credential_becomes_a_sealed_artifact(recorder, tmp_path, path, holds_token):
    content = b"\0" * 70_000 + (recorder.token if holds_token else SECRET).encode()
    recorder.answers.append(Answer(content, content_type="application/octet-stream"))
    async with open_session(recorder, tmp_path) as session:
        artifact = await session.call("GET", path, response_type="text")
        assert artifact["kind"] == "sealed"
        assert Path(artifact["path"]).read_bytes() == content
        with pytest.raises(CallError, match="sealed"):
            open_artifact(session.bridge.artifacts.find(artifact["path"]))
        with pytest.raises(CallError, match="sealed"):
            upload = {"source": {"artifact": artifact["path"]}}
            await session.call("PUT", "/v1/instances/i/agent/v1/file/device/%2Fcopy", upload=upload)
    assert len(recorder.arrivals) == 1


async def test_a_preauthorized_download_keeps_its_token_on_the_host(recorder, tmp_path):
    recorder.answers += [Answer({"token": SECRET}), Answer(b"trace", content_type="text/plain")]
    async with open_session(recorder, tmp_path) as session:
        artifact = await session.call("GET", "/v1/instances/i/strace-authorize", download="coretrace.log")
    assert Path(artifact["path"]).read_bytes() == b"trace"
    assert recorder.arrivals[1].target == f"/api/v1/preauthed/{SECRET}/coretrace.log"
    assert SECRET not in (tmp_path / "audit.jsonl").read_text()


@given(st.lists(st.sampled_from([b"t", b"to", b"ken", b"oke", b"n", b"k", b"e", b"", b"xxxxxxxxto"])))
def test_the_scanner_agrees_with_a_search_of_the_whole(chunks):
    scanner = TokenScanner((b"token",))
    for chunk in chunks:
        scanner.feed(chunk)
    assert scanner.found == (b"token" in b"".join(chunks))


def test_an_id_inside_a_secret_stays_readable():
    masker, device = Masker("the-token"), "b4e77e86-435e-4fd0-9c94-779690c1a4f2"
    masker.fields({"agent": {"info": f"{SECRET},{device}"}})
    assert masker.text(f"{device} {SECRET}") == f"{device} [masked]"


@pytest.mark.parametrize("before", ["\n", "\t", "\r", "\x1b[1m", "\x00", "key=", "x", "é", "\\n", "%20"])
def test_a_secret_is_found_wherever_it_stands(before):
    masker = Masker("the-token")
    masker.fields({"agent": {"info": SECRET}})
    assert masker.value({"output": f"a{before}{SECRET}z"}) == {"output": f"a{before}[masked]z"}
    assert masker.text(f"a{before}{SECRET}z") == f"a{before}[masked]z"


@pytest.mark.parametrize(
    "text",
    [
        'print("https://example.com/a?token=%s", x);',
        "is it ?token=abc or &sig=def",
        "see https://example.com/login?token=YOUR_TOKEN for more",
        "https://example.com/a?token={token}",
    ],
)
async def test_text_that_only_looks_like_a_signed_url_goes_back_intact(recorder, tmp_path, text):
    recorder.answers.append(Answer({"label": text, "patch": text}))
    async with open_session(recorder, tmp_path) as session:
        await session.call("PUT", "/v1/hooks/h", body=await session.call("GET", "/v1/hooks/h"))
    assert json.loads(recorder.arrivals[1].body) == {"label": text, "patch": text}


@pytest.mark.parametrize("version", ["v1", "v3"])
async def test_a_record_with_a_mask_in_it_is_not_written_back(recorder, tmp_path, version):
    recorder.answers.append(Answer({"name": "vpn", "config": {"config": SECRET, "password": SECRET}}))
    path = f"/{version}/network/connections/c"
    async with open_session(recorder, tmp_path, allow_destructive=True) as session:
        connection = await session.call("GET", path)
        for body in (connection, json.dumps(connection)):
            with pytest.raises(CallError, match=r"`config\.config`, `config\.password` holds the mask"):
                await session.call("PUT", path, body=body)
    assert len(recorder.arrivals) == 1


@pytest.mark.parametrize(
    ("call", "fields", "place"),
    [
        ("POST /v1/instances", {"body": {"fwpackage": "https://a/b?sig=%5Bmasked%5D"}}, "fwpackage"),
        ("POST /v1/instances/i/input", {"body": [{"text": "[masked]"}]}, "0.text"),
        ("POST /v1/instances/i/reboot", {"query": {"note": "a [masked] b"}}, "note"),
        ("PUT /v1/instances/i/agent/v1/file/device/%2Fa", {"body": "token=[masked]"}, "file"),
    ],
)
async def test_a_mask_is_refused_wherever_it_stands_in_a_write(recorder, tmp_path, call, fields, place):
    async with open_session(recorder, tmp_path) as session:
        with pytest.raises(CallError, match=f"`{place}` holds the mask"):
            await session.call(*call.split(), **fields)
    assert recorder.arrivals == []

import base64
import hashlib
import json
import random
import string
import uuid

import bpe_openai
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corellium_bridge.trim import estimate_tokens, fit
from corellium_mcp import tools
from corellium_mcp.runs.reply import fit_records, fit_reply

RANDOM = random.Random(1)


def noise(alphabet, length):
    return "".join(RANDOM.choices(alphabet, k=length))


def uuids(count):
    return [str(uuid.UUID(int=RANDOM.getrandbits(128))) for _ in range(count)]


LARGE = {
    "devices": [{"id": id, "name": f"fleet-{n}", "state": "on"} for n, id in enumerate(uuids(3000))],
    "prose": "The device did not finish booting. " * 9000,
    "hex": RANDOM.randbytes(90_000).hex(),
    "base64": base64.b64encode(RANDOM.randbytes(90_000)).decode(),
    "letters": noise(string.ascii_lowercase, 90_000),
    "cjk": noise([chr(c) for c in range(0x4E00, 0x9FFF)], 50_000),
    "emoji": noise([chr(c) for c in range(0x1F600, 0x1F640)], 50_000),
    "controls": noise('\x01\x02"\\\n', 90_000),
    "numbers": [RANDOM.random() for _ in range(20_000)],
    "keys": dict.fromkeys(uuids(5000), 1),
    "long key": {"k" * 90_000: 1},
}


@pytest.fixture(scope="module")
def count():
    encoding = bpe_openai.get_encoding("o200k_base")
    return lambda text: len(encoding.encode(text))


def reply(**fields):
    empty = {"result": None, "logs": [], "artifacts": [], "changes": [], "blocked": [], "truncated": False}
    return fit_reply({"ok": True, "status": "done", **empty, **fields}, None)


def test_the_tool_list_fits_its_budget(count):
    listed = {"tools": [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools.TOOLS]}
    text = json.dumps(listed, separators=(",", ":"))
    assert count(text) <= 1200
    assert "anyOf" not in text
    assert all(len(tool.description.encode()) < 2000 for tool in tools.TOOLS)


def test_the_schemas_offer_what_the_handlers_take():
    assert list(tools.RUN.input_schema["properties"]) == list(tools.RunArguments.model_fields)
    assert list(tools.SEARCH.input_schema["properties"]) == list(tools.SearchArguments.model_fields)


@pytest.mark.parametrize("kind", LARGE)
def test_a_whole_reply_stays_under_8000_real_tokens(count, kind):
    text = str(LARGE[kind])
    changes = [{"method": "POST", "path": f"/v1/instances/{id}/stop", "status": 204} for id in uuids(900)]
    for fields in (
        {},
        {"logs": [text[:4000]] * 50, "error": text, "changes": changes, "blocked": [{"reason": text}]},
    ):
        cut = reply(result=LARGE[kind], **fields)
        assert cut["truncated"]
        assert count(orjson.dumps(cut).decode()) < 8000


def test_a_cut_keeps_what_matters():
    changes = [{"method": "POST", "path": f"/v1/instances/{id}/stop", "status": 204} for id in uuids(900)]
    created = {"method": "POST", "path": "/v1/instances", "status": 200, "id": "the-new-device"}
    cut = reply(
        result={"devices": LARGE["devices"], "total": 3000},
        logs=[f"line {n}" for n in range(9000)],
        changes=[*changes, created],
    )
    assert cut["result"]["total"] == 3000
    assert cut["result"]["devices"][:20] == LARGE["devices"][:20]
    assert cut["result"]["devices"][-1].endswith("of 3000 items]")
    assert (cut["logs"][0], cut["logs"][-1]) == ("line 0", "line 8999")
    assert cut["changes"][-1] == created
    assert cut["omitted"]["changes"] == 901 - len(cut["changes"])


@given(
    st.recursive(
        st.none() | st.integers(-9, 9) | st.text(max_size=200),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=40), inner),
    ),
    st.integers(30, 400),
)
def test_any_value_fits_and_a_small_one_is_untouched(value, tokens):
    preview, was_cut = fit(value, tokens)
    assert estimate_tokens(preview) <= tokens
    assert was_cut or preview is value


def test_a_step_is_kept_whole_or_not_at_all_whatever_room_is_left():
    steps = [{"method": "DELETE", "path": f"/v1/instances/{id}", "effect": "destructive"} for id in uuids(20)]
    for tokens in range(100, 400):
        kept = fit_records(steps, tokens)
        assert kept and kept == steps[: len(kept)]


def test_a_long_result_leaves_room_for_a_few_artifacts():
    rows = [
        {"name": name, "path": f"run/{name}", "bytes": 1, "sha256": hashlib.sha256(name.encode()).hexdigest()}
        for name in "ab"
    ]
    fields = {"result": "x " * 50_000, "artifacts": rows, "logs": [], "changes": [], "blocked": []}
    assert fit_reply(fields, None)["artifacts"] == rows

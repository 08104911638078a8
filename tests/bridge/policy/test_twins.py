"""A v3 operation is guarded exactly as the older one that it is like."""

import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corellium_bridge.calls._messages import Request
from corellium_bridge.calls._resolve import Resolver
from corellium_bridge.config import Ceiling, Limits
from corellium_bridge.errors import CallError
from corellium_bridge.policy._scope import Scope
from corellium_bridge.policy._verdict import Circumstances, Grant, judge
from corellium_spec.reviews import OVERLAY_FOLDER
from corellium_spec.templates import PLACEHOLDER
from tests.support.bridge import builtin_catalog, open_session
from tests.support.recorder import Answer

pytestmark = pytest.mark.anyio

CATALOG = builtin_catalog()
RESOLVER = Resolver(CATALOG, Limits())
PAIRS = [(CATALOG.by_key[each.twin], each) for each in CATALOG.operations if each.twin]
TABLES = tomllib.loads((OVERLAY_FOLDER / "v3-twins.toml").read_text())
WITH_RULES = [(old, new) for old, new in PAIRS if old.traits.raises or old.traits.placed_by]

VALUES = st.sampled_from(["ours", "theirs", "deleting", "off", "", None, ["ours"], 7])
CEILINGS = st.builds(
    Ceiling,
    destructive=st.sampled_from(["flag", "ask", "confirm", "never"]),
    read_only=st.sampled_from([False, False, False, True]),
    device_exec=st.booleans(),
)
GRANTS = st.builds(Grant, st.just("run"), st.just(""), st.booleans(), st.booleans())


def path_of(operation, identifier):
    return PLACEHOLDER.sub(identifier, operation.path)


@st.composite
def twin_calls(draw):
    """One request, in each version's words."""
    old, new = draw(st.sampled_from(WITH_RULES) | st.sampled_from(PAIRS))
    renames = TABLES[new.key].get("renames", {})
    spellings = {name.lower(): name for name in (*renames, *old.traits.placed_by)}
    known = {*old.traits.names, *(rule.argument for rule in old.traits.raises if rule.argument), "otherid"}
    names = sorted(spellings.get(name, name) for name in known)
    arguments = draw(st.dictionaries(st.sampled_from(names), VALUES, max_size=3))
    identifier = draw(st.sampled_from(["ours", "theirs"]))

    def call(operation, given):
        place = "query" if "GET" in (old.method, new.method) else "body"
        request = Request(method=operation.method, path=path_of(operation, identifier), **{place: given})
        return RESOLVER.resolve(request)

    return call(old, arguments), call(
        new, {renames.get(name, name): each for name, each in arguments.items()}
    )


class TwoProjects:
    """A tenant on which each id is that of its project."""

    async def fetch_json(self, method, path):
        if path == "/v1/projects":
            return [{"id": "ours", "name": "Ours"}, {"id": "theirs", "name": "Theirs"}]
        return {"project": path.rpartition("/")[2]}


async def is_admitted(call):
    try:
        await Scope(frozenset({"Ours"}), TwoProjects()).admit(call)
    except CallError:
        return False
    return True


@settings(max_examples=1000)
@given(twin_calls(), CEILINGS, GRANTS, st.builds(Circumstances, st.booleans(), st.booleans()))
def test_twins_get_the_same_verdict(calls, ceiling, grant, circumstances):
    old, new = (judge(call, circumstances, grant, ceiling) for call in calls)
    assert (new.action, new.effect, new.runs_code, new.acts) == (
        old.action,
        old.effect,
        old.runs_code,
        old.acts,
    )


@settings(max_examples=1000)
@given(twin_calls())
async def test_twins_have_the_same_scope(calls):
    assert await is_admitted(calls[1]) == await is_admitted(calls[0])


async def test_twins_are_masked_alike_whatever_fields_and_content_type_come(recorder, tmp_path):
    names = {name for old, _ in PAIRS for name in old.traits.secrets} | {"token", "name", "patch", "qrCode"}
    record = {name: f"https://example.com/{name}?token=0123456789abcdef" for name in sorted(names)}
    body = record | {"results": [record], "netMon": record}

    async def seen(operation, content_type):
        recorder.answers[:] = [Answer(body, content_type=content_type)]
        answer = await session.call(operation.method, path_of(operation, "x1"))
        if "sha256" not in answer:
            return answer
        return "sealed" if answer["kind"] == "sealed" else json.loads(Path(answer["path"]).read_text())

    async with open_session(recorder, tmp_path, allow_destructive=True) as session:
        for old, new in PAIRS:
            for content_type in ("application/json", "application/octet-stream"):
                assert await seen(new, content_type) == await seen(old, content_type), new.key


def test_a_route_that_both_versions_have_is_a_twin():
    def shape(operation):
        return operation.method, path_of(operation, "_")[4:].lower()

    older = {shape(each) for each in CATALOG.operations if not each.is_v3 and not each.never_sent}
    assert [
        each.key for each in CATALOG.operations if each.is_v3 and shape(each) in older and not each.twin
    ] == []
    assert len(PAIRS) == 222

"""What the bridge takes with a run, and what it gives back."""

import json
import os

import pytest

from corellium_bridge import _offload, jsonio
from corellium_bridge._access import Caller
from corellium_bridge.calls._messages import Request
from corellium_bridge.config import Ceiling
from corellium_bridge.conversation import Ending
from corellium_bridge.errors import CallError
from corellium_bridge.policy import Grant
from corellium_bridge.session import Session
from tests.support.bridge import open_session
from tests.support.recorder import Answer

pytestmark = pytest.mark.anyio

SECRET = "a-socket-secret-0123456789"


@pytest.fixture
def no_large_parse_here(monkeypatch):
    loads = jsonio.loads

    def small_only(data):
        assert len(data) <= _offload.THREAD_BYTES, "this holds Python's lock, and so the event loop"
        return loads(data)

    monkeypatch.setattr(jsonio, "loads", small_only)


async def test_each_run_has_its_own_callers_token_and_ceiling(recorder, tmp_path):
    stop = Request(method="POST", path="/v1/instances/i/stop")
    recorder.answers += [Answer({"echo": "the-writers-token"})]
    async with open_session(recorder, tmp_path) as first:
        writer = Session(first.bridge, Grant("w", ""), Caller("the-writers-token", Ceiling()))
        reader = Session(first.bridge, Grant("r", ""), Caller("the-readers-token", Ceiling(read_only=True)))
        assert (await writer.request(stop)).content() == {"echo": "[masked]"}
        with pytest.raises(CallError, match="READ_ONLY"):
            await reader.request(stop)
        await reader.request(Request(method="GET", path="/v1/projects"))
    assert [arrival.headers["authorization"] for arrival in recorder.arrivals] == [
        "Bearer the-writers-token",
        "Bearer the-readers-token",
    ]


async def test_a_large_result_is_masked_in_another_process(recorder, tmp_path, no_large_parse_here):
    rows = [{"n": number, "text": "x" * 70} for number in range(100_000)]
    async with open_session(recorder, tmp_path) as session:
        execution = session.bridge.begin(Grant("large", ""))
        execution.end(Ending(json.dumps([*rows, recorder.token]).encode()))
        outcome = await execution.outcome()
        await execution.aclose()
    assert json.loads(outcome.result_json) == [*rows, "[masked]"]


async def test_so_is_a_large_reply_and_its_secrets_are_remembered(recorder, tmp_path, no_large_parse_here):
    devices = [{"id": str(number), "name": "x" * 100} for number in range(30_000)]
    recorder.answers.append(Answer([*devices, {"agent": {"info": SECRET}}]))
    async with open_session(recorder, tmp_path) as session:
        assert await session.call("GET", "/v1/instances") == [*devices, {"agent": {"info": "[masked]"}}]
        assert session.masker.text(SECRET) == "[masked]"


async def test_work_apart_raises_its_own_error_and_is_done_here_if_no_process_starts(monkeypatch):
    large = _offload.THREAD_BYTES + 1
    assert await _offload.apart(large, os.getpid) != os.getpid()
    with pytest.raises(ValueError, match="invalid literal"):
        await _offload.apart(large, int, "x")
    monkeypatch.setattr("sys.executable", "/nowhere/python")
    assert await _offload.apart(large, os.getpid) == os.getpid()

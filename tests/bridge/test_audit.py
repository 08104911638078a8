import hashlib
import subprocess
import sys

import pytest

from corellium_bridge.audit import AuditLog, read_records, verify
from corellium_bridge.errors import CallError
from tests.support.bridge import open_session
from tests.support.recorder import Answer

pytestmark = pytest.mark.anyio


@pytest.fixture
def log(tmp_path):
    log = AuditLog(tmp_path / "new folder" / "audit.jsonl")
    for number in range(3):
        log.append("call", {"number": number, "long": "x" * 3000 * number})
    return log


async def test_each_call_is_one_record_and_the_script_is_there_once(recorder, tmp_path):
    recorder.answers += [Answer([1]), Answer({"id": "new"})]
    async with open_session(recorder, tmp_path) as session:
        await session.call("GET", "/v1/projects")
        await session.call("POST", "/v1/instances", body={"key": "disk key"})
        with pytest.raises(CallError):
            await session.call("DELETE", "/v1/instances/new")
    path = tmp_path / "audit.jsonl"
    script, read, intent, write, refusal = records = list(read_records(path))
    assert [record["event"] for record in records] == ["script", "call", "intent", "call", "call"]
    assert {record["script_sha256"] for record in records} == {hashlib.sha256(b"the script").hexdigest()}
    assert (script["script"], path.read_text().count("the script")) == ("the script", 1)
    assert (read["operation"], read["verdict"], read["status"], read["bytes"]) == (
        "GET /v1/projects",
        "allow",
        200,
        3,
    )
    assert (intent["call"], write["created"]) == (write["call"], "new") and write["duration_ms"] > 0
    assert refusal["verdict"] == "deny" and "allow_destructive" in refusal["reason"]
    assert "disk key" not in path.read_text() and verify(path).ok


async def test_a_write_that_cannot_be_recorded_is_not_sent(recorder, tmp_path):
    (tmp_path / "audit.jsonl").mkdir()
    async with open_session(recorder, tmp_path) as session:
        await session.call("GET", "/v1/projects")
        with pytest.raises(CallError, match="CORELLIUM_AUDIT_LOG"):
            await session.call("POST", "/v1/instances", body={})
        assert [arrival.method for arrival in recorder.arrivals] == ["GET"]
        (tmp_path / "audit.jsonl").rmdir()
        await session.call("POST", "/v1/instances", body={})
    assert [record["event"] for record in read_records(tmp_path / "audit.jsonl")] == [
        "script",
        "intent",
        "call",
    ]


@pytest.mark.parametrize(
    ("tamper", "problem"),
    [
        (lambda a, b, c: [a, b.replace(b'"number":1', b'"number":7'), c], "Line 2 was changed"),
        (lambda a, b, c: [a, c], "Line 2 does not follow"),
        (lambda a, b, c: [b, c], "Line 1 does not follow"),
        (lambda a, b, c: [a, c, b], "Line 2 does not follow"),
        (lambda a, b, c: [a, b[:50] + b"\n", c], "Line 2 is damaged"),
        (lambda a, b, c: [a, b, c, b"note\n"], "Line 4 is not an audit record"),
    ],
)
def test_tampering_is_found(log, tamper, problem):
    log.path.write_bytes(b"".join(tamper(*log.path.read_bytes().splitlines(keepends=True))))
    assert verify(log.path).problem.startswith(problem)


@pytest.mark.parametrize(("cut", "torn"), [(1, ()), (2, (3,)), (5000, (3,))])
def test_the_chain_goes_on_after_a_crash_mid_line(log, cut, torn):
    log.path.write_bytes(log.path.read_bytes()[:-cut])
    assert verify(log.path).ok
    log.append("call", {"number": 9})
    outcome = verify(log.path)
    assert (outcome.ok, outcome.torn_lines, outcome.records) == (True, torn, 4)


def test_several_servers_share_one_chain(tmp_path):
    path = tmp_path / "audit.jsonl"
    writer = (
        "import pathlib, sys; from corellium_bridge.audit import AuditLog; log = AuditLog(pathlib.Path(sys.argv[1]))\n"
        "for n in range(300): log.append('call', {'n': n})"
    )
    writers = [subprocess.Popen([sys.executable, "-c", writer, path]) for _ in range(4)]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert (verify(path).ok, verify(path).records) == (True, 1200)

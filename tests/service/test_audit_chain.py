"""The audit chain in a real PostgreSQL, and the command that reads it."""

import asyncio
import contextlib
import hashlib
import json
import secrets

import psycopg
import pytest
from click.testing import CliRunner

from corellium_bridge._access import Caller
from corellium_bridge.audit import AuditLog, verify
from corellium_bridge.bridge import Bridge
from corellium_bridge.calls._messages import Request
from corellium_bridge.config import BridgeSettings, Ceiling, Tenant
from corellium_bridge.errors import CallError
from corellium_bridge.policy import Grant
from corellium_bridge.session import Session
from corellium_bridge.upstream import Upstream
from corellium_mcp.cli import group
from corellium_mcp.database._base import DatabaseError
from corellium_mcp.database._postgres import Postgres
from corellium_mcp.storage._audit import DatabaseChain
from corellium_mcp.storage._audit_rows import PAGE_ROWS
from tests.support.bridge import builtin_catalog

pytestmark = pytest.mark.anyio

FIRST = {"person": "id-1", "name": "first@example.com", "client": "editor", "group": "testers"}
SECOND = {"person": "id-2", "name": "second@example.com", "client": "pages", "group": "testers"}
PATIENCE = 60


@contextlib.asynccontextmanager
async def chain_on(url, kind=Postgres, **options):
    async with contextlib.aclosing(kind(url)) as database:
        chain = DatabaseChain(database, **options)
        try:
            yield chain
        finally:
            await chain.aclose(PATIENCE)


def sql(url, statement, *values):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None


def chained(url, folder):
    """The records, once the file's own verifier has passed them."""
    lines = [line for (line,) in sql(url, "SELECT record FROM audit ORDER BY number")]
    (path := folder / "copy.jsonl").write_bytes(b"".join(line + b"\n" for line in lines))
    assert (verify(path).problem, verify(path).records) == (None, len(lines))
    return [json.loads(line) for line in lines]


@contextlib.asynccontextmanager
async def session_on(chain, recorder, folder, script="the script", names=FIRST):
    tenant = Tenant(recorder.origin, recorder.token, ca_bundle=recorder.ca_bundle)
    settings = BridgeSettings(folder / "artifacts", folder / "audit.jsonl")
    bridge = Bridge(builtin_catalog(), Upstream(tenant, settings.limits), None, settings, chain)
    session = Session(bridge, Grant("run-1", script), Caller(tenant.token, Ceiling(), names=names))
    async with contextlib.aclosing(bridge), contextlib.aclosing(session):
        yield lambda method, path, **more: session.request(Request(method=method, path=path, **more))


async def test_two_writers_keep_one_chain_through_a_crash_and_a_restart(postgres, database_url, tmp_path):
    put, safe, refused = {}, set(), set()
    over = False

    async def run(chain, name):
        queue = chain.queue()
        put[name] = 0
        while not over:
            fields = {"run": name, "step": put[name]}
            queue.put("call", fields)
            put[name] += 1
            try:
                await queue.commit("intent", fields)
                safe.add((name, fields["step"]))
            except OSError:
                refused.add((name, fields["step"]))

    async def until_each_run_adds_to(outcomes):
        before = set(outcomes)
        async with asyncio.timeout(PATIENCE):
            while len({name for name, _ in outcomes - before}) < 6:
                await asyncio.sleep(0.01)

    async with chain_on(database_url) as one, chain_on(database_url) as other:
        runs = asyncio.gather(*(run(chain, f"run-{n}") for n, chain in enumerate([one, other] * 3)))
        try:
            for crash in (True, False):
                await until_each_run_adds_to(safe)
                await asyncio.to_thread(postgres.stop, crash=crash)
                await until_each_run_adds_to(refused)
                await asyncio.to_thread(postgres.start)
            await until_each_run_adds_to(safe)
        finally:
            over = True
            postgres.start()
            await runs
    records = chained(database_url, tmp_path)
    intents = [(record["run"], record["step"]) for record in records if record["event"] == "intent"]
    assert len(intents) == len(set(intents)) and safe <= set(intents)
    for name, count in put.items():
        own = [(record["step"], record["event"]) for record in records if record["run"] == name]
        assert own == sorted(own)
        assert [step for step, event in own if event == "call"] == list(range(count))


@pytest.mark.parametrize("lands", ["at once", "after the next attempt"])
async def test_a_batch_whose_answer_was_lost_is_there_once(database_url, tmp_path, lands):
    given_up = asyncio.Event()

    class Losing(Postgres):
        late = None

        async def write(self, work, **options):
            if not given_up.is_set():
                if lands == "at once":
                    await super().write(work)
                else:
                    self.late = work
                given_up.set()
                raise DatabaseError("No answer.")
            await super().write(work)
            if self.late:
                await super().write(self.late)

    async with chain_on(database_url, Losing) as chain:
        queue = chain.queue()
        queue.put("call", {"step": 1})
        queue.put("call", {"step": 2})
        await given_up.wait()
        await queue.commit("intent", {"step": 3})
        assert chain.backlog == 0
    assert [record["step"] for record in chained(database_url, tmp_path)] == [1, 2, 3]


async def test_what_was_refused_and_yet_recorded_is_taken_back(database_url, tmp_path):
    failures = [DatabaseError("No answer.")]

    class Losing(Postgres):
        async def write(self, work, **options):
            await super().write(work)
            if failures:
                raise failures.pop()

    async with chain_on(database_url, Losing) as chain:
        with pytest.raises(OSError, match="No answer"):
            await chain.queue().commit("token", FIRST | {"action": "removed"})
    token, undone = chained(database_url, tmp_path)
    assert token["event"] == "token"
    assert {"event": "undone", "of": "token", "action": "removed", **FIRST}.items() <= undone.items()


async def test_while_it_is_down_reads_go_on_and_writes_are_refused(
    postgres, database_url, recorder, tmp_path
):
    async with chain_on(database_url) as chain:
        with postgres.stopped():
            async with session_on(chain, recorder, tmp_path) as call:
                await call("GET", "/v1/projects")
                with pytest.raises(
                    CallError, match=r"was not sent.* The database \S+ cannot be used"
                ) as refusal:
                    await call("POST", "/v1/instances", body={})
            assert chain.backlog == 3
    assert postgres.password not in refusal.value.message and "AUDIT_LOG" not in refusal.value.message
    assert [arrival.method for arrival in recorder.arrivals] == ["GET"]
    records = chained(database_url, tmp_path)
    assert [(record["event"], record.get("verdict")) for record in records] == [
        ("script", None),
        ("call", "allow"),
        ("call", "deny"),
    ]
    assert all(FIRST.items() <= record.items() for record in records)
    assert not (tmp_path / "audit.jsonl").exists()


async def test_the_chain_says_whose_records_did_not_fit(database_url, tmp_path):
    async with chain_on(database_url, backlog_bytes=1000) as chain:
        flooding, other = chain.queue(), chain.queue()
        for step in range(20):
            flooding.put("call", {"run": "run-1", **FIRST, "step": step})
        kept = chain.backlog
        with pytest.raises(OSError, match="Earlier records of this run were lost"):
            await flooding.commit("intent", {"run": "run-1"})
        await other.commit("intent", {"run": "run-2"})
    *calls, intent, lost = chained(database_url, tmp_path)
    assert (
        0 < kept < 20 and [call["step"] for call in calls] == list(range(kept)) and intent["run"] == "run-2"
    )
    assert {"event": "lost", "run": "run-1", "records": 20 - kept, **FIRST}.items() <= lost.items()


async def test_stopping_with_a_backlog_says_how_much_is_lost(postgres, database_url, caplog):
    with postgres.stopped():
        async with contextlib.aclosing(Postgres(database_url)) as database:
            chain = DatabaseChain(database)
            chain.queue().put("call", {})
            await chain.aclose(0.01)
    assert [record.records for record in caplog.records if "unwritten" in record.message] == [1]


async def test_text_that_a_database_cannot_hold(database_url, recorder, tmp_path):
    names = FIRST | {"name": "a\0\udc00 %s ?"}
    async with (
        chain_on(database_url) as chain,
        session_on(chain, recorder, tmp_path, "'\0 \ud800 é'", names) as call,
    ):
        await call("POST", "/v1/instances", body={})
    script, intent, _ = chained(database_url, tmp_path)
    assert (script["script"], intent["name"]) == ("'\0 ? é'", "a\0? %s ?")
    assert script["script_sha256"] == hashlib.sha256(script["script"].encode()).hexdigest()


@pytest.fixture
def audit(database_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(*arguments, status=0, url=database_url):
        env = {"CORELLIUM_DATABASE_URL": url, "CORELLIUM_STATE_DIR": str(tmp_path)}
        result = CliRunner().invoke(group, ["audit", *arguments], env=env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return command


def fill(url, records):
    async def write():
        async with chain_on(url) as chain:
            for event, fields in records:
                chain.queue().put(event, fields)

    asyncio.run(write())


def test_a_role_that_may_only_read_sees_every_page(postgres, database_url, audit):
    total = 2 * PAGE_ROWS + 5
    # The second person's records mention the first, whom a filter must not mistake them for.
    whose = [FIRST, SECOND | {"path": FIRST["person"]}]
    fill(database_url, [("call", {"run": f"run-{n % 700}", **whose[n % 2], "step": n}) for n in range(total)])
    role, password = f"auditor_{secrets.token_hex(4)}", secrets.token_hex(8)
    sql(database_url, f"CREATE ROLE {role} LOGIN PASSWORD '{password}'")
    sql(database_url, f"GRANT SELECT ON audit, schema_version TO {role}")
    url = f"postgresql://{role}:{password}@{database_url.partition('@')[2]}"

    def steps(*filters):
        return [record["step"] for record in json.loads(audit("show", "--json", *filters, url=url).stdout)]

    assert steps() == list(range(total))
    assert steps("--last", "1500") == list(range(total))[-1500:]
    assert steps("--run", "run-7") == [7, 707, 1407]
    assert steps("--run", "run-7", "--last", "2") == [707, 1407]
    assert steps("--person", "id-1") == steps("--person", "first@example.com") == list(range(0, total, 2))
    assert "no run run-7 of id-1" in audit("show", "--run", "run-7", "--person", "id-1", status=1).stderr
    assert json.loads(audit("verify", "--json", url=url).stdout)["records"] == total


def test_each_event_is_one_readable_line(database_url, audit):
    events = {
        "answer   Delete it?  yes  via page": (
            "answered",
            {"question": "Delete it?\nx", "answer": "yes", "via": "page"},
        ),
        "token    entered": ("token", {"action": "entered"}),
        "upload   file=a\\u001b.apk  bytes=3": ("upload", {"file": "a\x1b.apk", "bytes": 3}),
        "LOST     2 records from a to b: the backlog was full": (
            "lost",
            {"records": 2, "since": "a", "until": "b"},
        ),
        "novel    what=[1]": ("novel", {"what": [1]}),
    }
    fill(database_url, [(event, FIRST | fields) for event, fields in events.values()])
    shown = [line.partition("  ")[2] for line in audit("show").stdout.splitlines()]
    assert shown == [f"-  first@example.com (editor)  {line}" for line in events]


@pytest.mark.parametrize(
    ("tampering", "problem"),
    [
        (
            "UPDATE audit SET record = overlay(record PLACING '1' FROM 22) WHERE number = 2",
            "Row 2 was changed",
        ),
        ("DELETE FROM audit WHERE number = 1", "Row 2 does not follow"),
        ("DELETE FROM audit WHERE number = 3", "Row 4 does not follow"),
        ("UPDATE audit SET number = -1 WHERE number = 3", "Row -1 does not follow"),
        ("UPDATE audit SET record = '\\xff' WHERE number = 4", "Row 4 is not an audit record"),
    ],
)
def test_tampering_is_found_and_does_not_stop_the_service(database_url, audit, tampering, problem):
    fill(database_url, [("call", {"step": step}) for step in range(4)])
    sql(database_url, tampering)
    fill(database_url, [("token", {"action": "removed"})])
    assert problem in audit("verify", status=1).stdout
    shown = audit("show")
    assert "token    removed" in shown.stdout
    assert ("left out" in shown.stderr) == ("not an audit record" in problem)


def test_only_a_kept_head_shows_a_cut_end(database_url, audit):
    fill(database_url, [("call", {"step": step}) for step in range(3)])
    head = json.loads(audit("verify", "--json").stdout)["head"]
    fill(database_url, [("call", {})])
    audit("verify", "--head", head)
    sql(database_url, "DELETE FROM audit WHERE number >= 3")
    assert "cannot show that the last records were removed" in audit("verify").stderr
    assert "cut short" in audit("verify", "--head", head, status=1).stdout


def test_a_wrong_database_is_never_called_intact(postgres, database_url, audit, tmp_path):
    AuditLog(log := tmp_path / "audit.jsonl").append("call", {})
    unused = audit("verify", status=1).stderr
    assert "has no audit chain" in unused and f"{log} has records of its own" in unused
    assert sql(database_url, "SELECT to_regclass('schema_version')") == [(None,)]
    absent = audit("show", status=1, url=postgres.url("absent")).stderr
    assert "CORELLIUM_DATABASE_URL" in absent and postgres.password not in absent
    assert "Intact: 1 record" in audit("verify", str(log)).stdout

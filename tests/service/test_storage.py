"""The service's store in this process, on each database and each place for bytes."""

import asyncio
import contextlib
import hashlib
import os
import random
import time
from dataclasses import replace

import httpx
import pytest
from mcp.shared.exceptions import MCPError
from starlette.applications import Starlette

from corellium_bridge.artifacts import ArtifactStore, store_for
from corellium_bridge.artifacts._writing import Draft, RunArtifacts
from corellium_bridge.config import MIB, Ceiling, Inputs, Limits
from corellium_bridge.errors import CallError
from corellium_bridge.inputs._local import open_local
from corellium_bridge.masking import Masker
from corellium_eval.team._programs import reserve_port
from corellium_mcp import resources
from corellium_mcp.accounts._person import Group, Person
from corellium_mcp.database import _postgres
from corellium_mcp.database._opening import open_database
from corellium_mcp.settings.load import load_settings
from corellium_mcp.storage import _bucket, _copies, _index
from corellium_mcp.storage._storage import Storage, StorageError

pytestmark = pytest.mark.anyio

URL = "https://mcp.example.com"
TOKEN = "token-of-the-first-5f1c9e7a"
QUOTA = 16 * MIB
LARGE = random.Random(1).randbytes(12 * MIB + 5)
PAIRS = ["sqlite folder", "postgres s3"]
both = pytest.mark.parametrize("parts", PAIRS, indirect=True)
each_pairing = pytest.mark.parametrize("parts", [*PAIRS, "sqlite s3", "postgres folder"], indirect=True)
on_sqlite = pytest.mark.parametrize("parts", PAIRS[:1], indirect=True)
on_s3 = pytest.mark.parametrize("parts", PAIRS[1:], indirect=True)


def person(name, **ceiling):
    return Person(f"id-{name}", name, name, "client", Group("testers", Ceiling(**ceiling)))


FIRST, SECOND = person("first"), person("second")


class Site:
    """Replicas' storages, over one database and one folder or bucket."""

    def __init__(self, settings, s3, stack):
        self.settings, self.s3, self._stack = settings, s3, stack
        self.notes = []
        self.databases = []
        self.one, self.other = self.replica(), self.replica()

    def replica(self, settings=None):
        self.databases.append(database := open_database(self.settings))
        self._stack.push_async_callback(self.close_database, database)
        storage = Storage(settings or self.settings, database, self._note, self._token_of)
        self._stack.push_async_callback(storage.aclose)
        return storage

    async def close_database(self, database):
        if database in self.databases:
            self.databases.remove(database)
            await database.aclose()

    def run(self, storage, who=FIRST, run_id="run"):
        return RunArtifacts(storage.store_of(who), run_id, Masker(TOKEN), Limits())

    def blobs(self):
        if self.s3:
            return self.s3.contents(self.settings.team.artifacts_url)
        return [path for path in self.settings.bridge.artifacts_dir.rglob("*") if path.is_file()]

    def overwrite(self, blob, data):
        if self.s3:
            self.s3.client.put_object(Bucket="artifacts", Key=blob, Body=data)
        else:
            blob.write_bytes(data)

    async def rows(self):
        return await self.databases[-1].read(lambda db: db.execute("SELECT * FROM artifacts").fetchall())

    async def put(self, url, content, method="PUT"):
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(Starlette(routes=self.other.routes()))
        ) as http:
            return await http.request(method, url, content=content)

    async def _note(self, who, event, **fields):
        if self.notes is None:
            raise OSError("The disk is full.")
        self.notes.append((who, event, fields))

    async def _token_of(self, who):
        return TOKEN


@pytest.fixture
def parts(request, tmp_path, monkeypatch):
    variables = {"CORELLIUM_STATE_DIR": str(tmp_path / "state"), "CORELLIUM_PUBLIC_URL": URL}
    variables["CORELLIUM_MAX_PERSON_BYTES"] = str(QUOTA)
    if "postgres" in request.param:
        variables["CORELLIUM_DATABASE_URL"] = request.getfixturevalue("database_url")
    if s3 := "s3" in request.param and request.getfixturevalue("s3"):
        variables |= s3.environment()
        for name in [name for name in variables if name.startswith("AWS_")]:
            monkeypatch.setenv(name, variables[name])
        monkeypatch.setattr(_bucket, "PART_BYTES", 5 * MIB)
    settings = load_settings(variables, tmp_path, need_tenant=False, shared=True)
    assert settings.problem is None
    return settings, s3


@pytest.fixture
async def site(parts):
    async with contextlib.AsyncExitStack() as stack:
        yield Site(*parts, stack)


async def stream(data, error=None):
    for start in range(0, len(data), MIB // 2):
        yield data[start : start + MIB // 2]
    if error:
        raise error


async def downloaded(storage, who, path):
    _, chunks = await storage.download(who, path)
    return b"".join([chunk async for chunk in chunks])


async def refusal(call):
    with pytest.raises(CallError) as raised:
        await call
    return str(raised.value)


@each_pairing
async def test_one_replica_reads_what_another_wrote(site):
    await site.one.check()
    run = site.run(site.one)
    large = await run.store("../app.ipa", stream(LARGE), source="/odd\0path")
    made = [large, await run.keep("app.ipa", b""), await run.keep("app.ipa", b"small")]
    assert [each.path for each in made] == ["run/app.ipa", "run/app-2.ipa", "run/app-3.ipa"]
    assert large.sha256 == hashlib.sha256(LARGE).hexdigest()

    store = site.other.store_of(FIRST)
    assert await store.newest(10) == made[::-1]
    assert await store.newest(1, start=1, run_id="run") == [made[1]]
    for artifact, data in zip(made, (LARGE, b"", b"small"), strict=True):
        assert await store.find(artifact.path) == artifact
        with await store.open(artifact) as file, await store.open(artifact) as again:
            assert file.read() == data and again.read() == data
        assert await store.read(artifact, 3, 6 * MIB) == data[3 : 3 + 6 * MIB]
        assert await store.read(artifact, 2**62, 1) == b""
    usage = await site.other.usage(FIRST)
    assert (usage.bytes, usage.count, len(site.blobs())) == (len(LARGE) + 5, 3, 3)

    assert await site.other.remove(FIRST, large.path) == large
    assert "not one of your" in await refusal(store.open(large))
    assert len(await site.one.remove_run(FIRST, "run")) == 2
    assert (site.blobs(), await site.rows(), list(site.settings.state_dir.glob(".*copies/*"))) == ([], [], [])


@both
async def test_anothers_artifact_is_as_one_that_never_was(site):
    artifact = await site.run(site.one).keep("note.txt", b"private")
    storage, store = site.other, site.other.store_of(SECOND)

    async def answers():
        with pytest.raises(MCPError) as raised:
            await resources._read(store, store.uri(artifact))
        return [
            raised.value.error,
            await refusal(store.find(artifact.path)),
            await refusal(store.read(artifact, 0, 1)),
            await refusal(store.open(artifact)),
            await refusal(storage.download(SECOND, artifact.path)),
            await refusal(storage.remove(SECOND, artifact.path)),
            await storage.remove_run(SECOND, "run"),
            await store.newest(10),
            await store.newest(10, run_id="run"),
            await storage.files(SECOND),
            await storage.usage(SECOND),
            await resources._list(store, None),
        ]

    while_it_is = await answers()
    assert await downloaded(storage, FIRST, artifact.path) == b"private"
    await storage.remove(FIRST, artifact.path)
    assert await answers() == while_it_is
    for odd in ("", "/", "run/\0", "\ud800/x", "run/%", "' OR 1=1 --/x"):
        assert "not one of your" in await refusal(store.find(odd))


@on_sqlite
async def test_only_the_person_reads_a_sealed_one(site):
    run, store = site.run(site.one), site.one.store_of(FIRST)
    plain, sealed = await run.keep("a b.txt", b"text"), await run.keep("key.txt", TOKEN.encode())
    for call in (store.read(sealed, 0, 0), store.open(replace(sealed, kind="text"))):
        assert (await refusal(call)).endswith(f"at {URL}/runs/run.")
    with pytest.raises(MCPError, match="sealed"):
        await resources._read(store, store.uri(sealed))
    [listed] = (await resources._list(store, None)).resources
    assert listed.uri == "artifact:run/a%20b.txt"
    assert (await resources._read(store, listed.uri)).contents[0].text == "text"
    assert [file.artifact for file in await site.one.files(FIRST)] == [sealed, plain]
    assert await downloaded(site.one, FIRST, sealed.path) == TOKEN.encode()

    upload = await site.one.receive(FIRST, "settings.txt", stream(b"x" * (MIB - 3) + TOKEN.encode()))
    assert (await refusal(store.open(upload))).endswith(f"at {URL}/files.")


@both
async def test_a_lost_project_closes_what_was_made_with_it(site):
    def with_projects(*projects, within=None):
        return person("first", projects=frozenset(projects), within=within and frozenset(within))

    await site.run(site.one).keep("all", b"x")
    await site.run(site.one, with_projects("a", "b")).keep("ab", b"x")
    await site.run(site.one, with_projects("a")).keep("a", b"x")
    await site.one.receive(FIRST, "own", stream(b"x"))
    for who, names in (
        (FIRST, ["own", "a", "ab", "all"]),
        (with_projects("a", "b", "c"), ["own", "a", "ab"]),
        (with_projects("a", "b", within="a"), ["own", "a"]),
        (with_projects("b"), ["own"]),
    ):
        assert [each.name for each in await site.one.store_of(who).newest(10)] == names
        assert [file.artifact.name for file in await site.one.files(who) if file.in_reach] == names
    narrowed = with_projects("a")
    for call in (site.one.store_of(narrowed).find("run/ab"), site.one.download(narrowed, "run/ab")):
        assert "no longer has" in await refusal(call)
    assert (await site.one.remove(narrowed, "run/ab")).name == "ab"


@both
async def test_the_quota_holds_across_replicas_and_midway(site):
    runs = [site.run(storage, run_id=f"run-{n}") for n, storage in enumerate([site.one, site.other] * 4)]
    answers = await asyncio.gather(
        *(run.keep("x", LARGE[: QUOTA // 3]) for run in runs), return_exceptions=True
    )
    refused = [str(answer) for answer in answers if isinstance(answer, CallError)]
    assert len(refused) in (5, 6) and all(f"remove some at {URL}/files" in each for each in refused)
    assert len(site.blobs()) == len(runs) - len(refused)
    await site.run(site.one, SECOND).keep("x", LARGE[: QUOTA // 3])
    for run in runs:
        await site.one.remove_run(FIRST, run._run_id)

    with Draft(runs[0], "unfinished") as draft:
        await runs[0].extend(draft, LARGE[: 8 * MIB])
        assert "CORELLIUM_MAX_PERSON_BYTES" in await refusal(runs[1].store("second", stream(LARGE)))
        await runs[0].complete(draft)
    await runs[1].store("the rest", stream(LARGE[: 8 * MIB]))
    assert (await site.other.usage(FIRST)).bytes == QUOTA
    assert "0 are free" in await refusal(runs[1].keep("more", b"x"))
    assert len(site.blobs()) == 3


@both
async def test_a_write_that_breaks_or_is_cancelled_leaves_nothing(site):
    with pytest.raises(ConnectionError):
        await site.one.receive(FIRST, "broken", stream(LARGE, ConnectionError()))
    assert "3 bytes came" in await refusal(site.one.receive(FIRST, "short", stream(b"abc"), 4))
    assert (site.blobs(), await site.rows(), site.notes) == ([], [], [])

    async def cancelled():
        async for chunk in stream(LARGE):
            yield chunk
        writing.cancel()
        await asyncio.Event().wait()

    writing = asyncio.create_task(site.run(site.one).store("cancelled", cancelled()))
    await asyncio.wait([writing])
    await site.one.aclose()
    assert (site.blobs(), await site.rows()) == ([], [])


@both
async def test_what_a_dead_replica_was_writing_is_swept(site, monkeypatch):
    run = site.run(site.one)
    kept = await run.keep("kept", b"x")
    with Draft(run, "unfinished") as draft:
        async for chunk in stream(LARGE[: 6 * MIB]):
            await run.extend(draft, chunk)
        for storage in (site.one, site.other):
            await storage._shelf.sweep()
        assert len(site.blobs()) == 2

        # All that the others can see of a death.
        if site.s3:
            monkeypatch.setattr(_postgres, "DEAD_AFTER_SECONDS", 0)
        else:
            site.databases[0]._presence.leave()
        await site.other._shelf.sweep()
        assert (len(site.blobs()), (await site.other.usage(FIRST)).bytes) == (1, 1)
        assert "was not stored" in await refusal(run.complete(draft))
    assert await site.other.store_of(FIRST).newest(10) == [kept]
    assert len(site.blobs()) == 1


@both
async def test_damaged_bytes_never_pass_for_whole(site):
    artifact = await site.run(site.one).keep("x", LARGE[: 2 * MIB])
    store, [blob] = site.other.store_of(FIRST), site.blobs()
    site.overwrite(blob, LARGE[1 : 2 * MIB + 1])
    received, chunks = b"", (await site.other.download(FIRST, artifact.path))[1]
    with pytest.raises(CallError, match="damaged"):
        async for chunk in chunks:
            received += chunk
    assert len(received) < artifact.bytes
    site.overwrite(blob, LARGE[:MIB])
    for call in (store.open(artifact), store.read(artifact, 0, 2 * MIB)):
        assert "damaged" in await refusal(call)


@on_s3
async def test_copies_go_when_idle_even_those_of_a_killed_server(site):
    artifact = await site.run(site.one).keep("x", b"data")
    with await site.one.store_of(FIRST).open(artifact) as file:
        [copy] = site.settings.state_dir.glob(".*copies/*")
        (left := copy.with_name(".left")).write_text("da")
        await site.other._shelf.sweep()
        assert copy.exists() and left.exists()
        for path in (copy, left):
            os.utime(path, (time.time() - _copies.IDLE_SECONDS - 1,) * 2)
        await site.other._shelf.sweep()
        assert (list(copy.parent.iterdir()), file.read()) == ([], b"data")


@on_s3
async def test_an_outage_is_an_error_that_names_no_place(site, postgres, monkeypatch):
    missing = replace(site.settings, team=replace(site.settings.team, artifacts_url="s3://no-such-bucket"))
    with pytest.raises(StorageError, match=r"s3://no-such-bucket.*NoSuchBucket"):
        await site.replica(missing).check()

    run, store = site.run(site.one), site.one.store_of(FIRST)
    artifact = await run.keep("x", b"x")
    with postgres.stopped():
        said = [await refusal(call) for call in (run.keep("y", b"y"), store.newest(1), store.open(artifact))]
    assert all("its database cannot be used" in each for each in said)

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    said.append(await refusal(site.run(site.replica()).keep("z", b"z")))
    assert "SignatureDoesNotMatch" in said[-1]
    with reserve_port() as closed:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setattr(_bucket, "ATTEMPTS", 1)
        said.append(await refusal(site.replica().store_of(FIRST).open(artifact)))
    assert not any("127.0.0.1" in each or "team" in each for each in said), said
    await site.one._shelf.sweep()
    assert (run.made, len(await site.rows())) == ([artifact], 1)


@on_sqlite
async def test_a_folder_that_cannot_be_written_is_named_to_the_operator_alone(site, tmp_path):
    site.settings.state_dir.mkdir()
    site.settings.bridge.artifacts_dir.write_text("not a folder")
    said = await refusal(site.run(site.one).keep("x", b"x"))
    assert "was not stored" in said and str(tmp_path) not in said
    with pytest.raises(StorageError, match=str(tmp_path)):
        await site.one.check()


@on_sqlite
async def test_a_server_on_stdio_sees_none_of_them(site, tmp_path):
    await site.run(site.one).keep("app.ipa", b"x")
    [blob], bridge = site.blobs(), replace(site.settings.bridge, inputs=Inputs((tmp_path,)))
    for store in (store_for(None, bridge), ArtifactStore(bridge.artifacts_dir)):
        assert list(store.runs()) == []
        for path in ("run/app.ipa", str(blob)):
            with pytest.raises(CallError, match="not an artifact"):
                store.find(path)
    for settings in (bridge, replace(bridge, artifacts_dir=tmp_path / "elsewhere")):
        with pytest.raises(CallError, match="not on offer"):
            open_local(str(blob), settings)


@both
async def test_an_upload_url_takes_one_file_once(site):
    run, store = site.run(site.one), site.one.store_of(FIRST)
    offer = await run.upload_url("build/my app.apk")
    assert offer["path"] == "run/my app.apk"
    assert offer["url"].rpartition("/")[2] not in repr(await site.rows())
    assert (await site.run(site.other).keep("my app.apk", b"")).name == "my app-2.apk"
    assert "has not begun" in await refusal(store.find(offer["path"]))
    assert (await site.put(offer["url"], None, "GET")).status_code == 405

    answers = await asyncio.gather(*(site.put(offer["url"], b"package") for _ in range(3)))
    stored, used, _ = sorted(answers, key=lambda answer: answer.status_code)
    assert sorted(answer.status_code for answer in answers) == [201, 404, 404]
    assert used.json() == (await site.put(f"{URL}/uploads/guess%00", b"x")).json()
    assert stored.json() == (await store.find(offer["path"])).to_json()
    assert await downloaded(site.one, FIRST, offer["path"]) == b"package"
    facts = {"file": offer["path"], "bytes": 7, "sha256": stored.json()["sha256"], "via": "url"}
    assert site.notes == [(FIRST, "upload", facts)]


@on_sqlite
async def test_an_upload_that_is_late_too_large_stalled_or_unaudited_leaves_nothing(site, monkeypatch):
    async def put(content):
        return await site.put((await site.run(site.one).upload_url("x"))["url"], content)

    for content in (LARGE * 2, stream(LARGE * 2)):
        answer = await put(content)
        assert answer.status_code == 413 and f"{URL}/files" in answer.json()["error"]
    site.notes = None
    assert (await put(b"x")).status_code == 503

    async def stalled():
        yield b"x"
        await asyncio.Event().wait()

    monkeypatch.setattr(site.other._uploads, "_stall_seconds", 0.05)
    assert "nothing came" in (await put(stalled())).json()["error"]
    monkeypatch.setattr(_index, "UPLOAD_URL_SECONDS", 0)
    assert (await put(b"x")).status_code == 404
    await site.one._shelf.sweep()
    assert (site.blobs(), await site.rows()) == ([], [])

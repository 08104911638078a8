import os
from pathlib import Path

import pytest

from corellium_bridge.calls._messages import Source
from corellium_bridge.config import Inputs, Limits
from corellium_bridge.errors import CallError
from corellium_bridge.upstream._downloads import Downloader
from tests.support.bridge import open_session
from tests.support.recorder import Answer

pytestmark = pytest.mark.anyio

PUT = ("PUT", "/v1/instances/i/agent/v1/file/device/%2Ftmp%2Fa")


@pytest.fixture
def work(tmp_path, monkeypatch):
    folder = tmp_path / "work"
    for name in ("app.ipa", "build/App ü.APK", "notes.txt", ".env", ".hidden/app.ipa", "../outside.ipa"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    (folder / "out.ipa").symlink_to(tmp_path / "outside.ipa")
    (folder / "env.ipa").symlink_to(folder / ".env")
    (folder / "notes.ipa").symlink_to(folder / "notes.txt")
    (folder / "up").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe.ipa")
    monkeypatch.chdir(folder)
    return folder


async def test_by_default_only_app_packages_are_on_offer(recorder, tmp_path, work):
    async with open_session(recorder, tmp_path, inputs=Inputs((work,), packages_only=True)) as session:
        for name in ("app.ipa", str(work / "build/App ü.APK")):
            await session.call(*PUT, upload={"source": {"local": name}})
        hidden = ("notes.txt", ".env", ".hidden/app.ipa", "../outside.ipa", "out.ipa", "env.ipa", "notes.ipa")
        for name in (*hidden, "up/outside.ipa", "pipe.ipa", "missing.ipa", "/etc/passwd"):
            with pytest.raises(CallError, match="CORELLIUM_INPUT_DIRS"):
                await session.call(*PUT, upload={"source": {"local": name}})
    assert [arrival.body.decode() for arrival in recorder.arrivals] == ["app.ipa", "build/App ü.APK"]
    assert len(session.ledger.changes) == 2


async def test_a_named_folder_offers_neither_artifacts_nor_the_token(recorder, tmp_path, work):
    (work / "token.txt").write_text(recorder.token)
    async with open_session(recorder, tmp_path, inputs=Inputs((tmp_path,))) as session:
        assert (await session.sources.bring_in(Source(local="notes.txt"))).kind == "text"
        sealed = await session.sources.bring_in(Source(local="token.txt"))
        assert sealed.sealed
        for name in (sealed.path, str(tmp_path / "audit.jsonl"), "token.txt", ".env"):
            with pytest.raises(CallError) as raised:
                await session.call(*PUT, upload={"source": {"local": name}})
            assert raised.value.kind == "refused"
    assert recorder.arrivals == []


async def test_a_url_gets_no_token_and_each_redirect_is_checked(recorder, tmp_path):
    by_name = recorder.origin.replace("127.0.0.1", "localhost")
    recorder.answers += [
        Answer({}, 302, headers={"location": "/real.ipa"}),
        Answer(b"package", content_type="application/zip"),
        Answer({}, 302, headers={"location": f"{by_name}/x"}),
    ]
    async with open_session(recorder, tmp_path, inputs=Inputs(download_hosts=("127.0.0.1",))) as session:
        artifact = await session.sources.bring_in(Source(url=f"{recorder.origin}/app.ipa"))
        for url in (f"{recorder.origin}/moved.ipa", f"{by_name}/app.ipa"):
            with pytest.raises(CallError, match="CORELLIUM_DOWNLOAD_HOSTS"):
                await session.sources.bring_in(Source(url=url))
    assert (artifact.name, Path(artifact.path).read_bytes()) == ("app.ipa", b"package")
    assert [arrival.target for arrival in recorder.arrivals] == ["/app.ipa", "/real.ipa", "/moved.ipa"]
    assert not any("authorization" in arrival.headers for arrival in recorder.arrivals)


def test_hosts_match_whole_names():
    check = Downloader(Inputs(download_hosts=("a.test", "*.b.test", "c.test:8443")), Limits()).check
    for url in ("https://A.test/x", "https://x.y.b.test/", "https://c.test:8443/"):
        assert check(url).scheme == "https"
    strangers = ("a.test.evil.test", "xa.test", "xb.test", "c.test", "a.test@evil.test", "evil.test/a.test")
    for url in (*(f"https://{host}/" for host in strangers), "file://a.test/etc/passwd"):
        with pytest.raises(CallError):
            check(url)


async def test_a_dry_run_checks_its_sources_and_fetches_nothing(recorder, tmp_path):
    async with open_session(
        recorder, tmp_path, dry_run=True, inputs=Inputs(download_hosts=("127.0.0.1",))
    ) as session:
        await session.call(*PUT, upload={"source": {"url": f"{recorder.origin}/app.ipa"}})
        with pytest.raises(CallError, match="CORELLIUM_INPUT_DIRS"):
            await session.call(*PUT, upload={"source": {"local": "app.ipa"}})
    assert (recorder.arrivals, len(session.ledger.planned)) == ([], 1)

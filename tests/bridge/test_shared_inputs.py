"""What a script may bring in when the machine is not the person's. Names resolve as each test says."""

from ipaddress import ip_address

import pytest

from corellium_bridge.calls._messages import Source
from corellium_bridge.config import Inputs, Limits, Tenant
from corellium_bridge.conversation._artifact_calls import ArtifactCalls
from corellium_bridge.errors import CallError
from corellium_bridge.upstream._addresses import is_listed, is_public
from corellium_bridge.upstream._bodies import read_up_to
from corellium_bridge.upstream._downloads import Downloader
from tests.support.bridge import open_session
from tests.support.recorder import Answer

pytestmark = pytest.mark.anyio

NOT_PUBLIC = """
    127.0.0.1 127.9.9.9 0.0.0.0 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.192 198.18.0.1
    224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fec0::1 fd00::1 ff0e::1 ::ffff:127.0.0.1
    ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1::1 2001::1 2001:db8::1
"""


def fetcher(recorder, hosts, *answers):
    """Each look-up uses up one of the answers, as a name's owner may change it at any time."""
    left = list(answers)

    async def resolve(host):
        return [ip_address(each) for each in left.pop(0).split()]

    context = Tenant(recorder.origin, "", ca_bundle=recorder.ca_bundle).ssl_context
    downloader = Downloader(Inputs(download_hosts=hosts, shared=True), Limits(), context, resolve=resolve)
    return lambda url: downloader.fetch(url, lambda reply: read_up_to(reply.chunks, 100))


def at(recorder, name):
    return recorder.origin.replace("127.0.0.1", name)


def test_which_addresses_are_public():
    assert [text for text in NOT_PUBLIC.split() if is_public(ip_address(text))] == []
    assert all(is_public(ip_address(text)) for text in ("11.0.0.1", "2a00::1", "64:ff9b::11.0.0.1"))


def test_only_the_very_address_is_a_listing():
    hosts = ("localhost", "*.0.0.1", "10.0.0.1:8443", "[fd00:0::1]")
    asked = [
        ("127.0.0.1", 443),
        ("10.0.0.1", 443),
        ("10.0.0.1", 8443),
        ("::ffff:10.0.0.1", 8443),
        ("fd00::1", 80),
    ]
    assert [is_listed(ip_address(text), port, hosts) for text, port in asked] == [
        False,
        False,
        True,
        False,
        True,
    ]


@pytest.mark.parametrize("address", ["127.0.0.1", "::ffff:127.0.0.1"])
async def test_a_listed_name_does_not_open_a_private_address(recorder, address):
    with pytest.raises(CallError, match=r"not public.*CORELLIUM_DOWNLOAD_HOSTS") as raised:
        await fetcher(recorder, ("localhost",), address)(at(recorder, "localhost"))
    assert (raised.value.kind, recorder.arrivals) == ("refused", [])


async def test_the_judged_address_is_dialled_under_the_names_certificate(recorder):
    recorder.answers.append(Answer(b"package"))
    hosts = ("localhost", "other.localhost", "127.0.0.1", "127.0.0.2")
    fetch = fetcher(recorder, hosts, "127.0.0.2 127.0.0.1", "127.0.0.2", "127.0.0.1")
    assert await fetch(at(recorder, "localhost")) == (b"package", True)
    # The server listens only where the system would have taken the name.
    with pytest.raises(CallError, match="Cannot reach localhost"):
        await fetch(at(recorder, "localhost"))
    with pytest.raises(CallError, match="CERTIFICATE_VERIFY_FAILED"):
        await fetch(at(recorder, "other.localhost"))
    [arrival] = recorder.arrivals
    assert f"https://{arrival.headers['host']}" == at(recorder, "localhost")


async def test_each_redirect_is_judged_anew(recorder):
    recorder.answers.append(Answer({}, 302, headers={"location": "/again"}))
    with pytest.raises(CallError, match=r"127\.0\.0\.2, which is not public"):
        await fetcher(recorder, ("localhost", "127.0.0.1"), "127.0.0.1", "127.0.0.2")(
            at(recorder, "localhost")
        )
    assert len(recorder.arrivals) == 1


async def test_a_proxy_gets_no_name_with_any_private_address(recorder, monkeypatch):
    monkeypatch.setenv("https_proxy", recorder.origin)
    monkeypatch.setenv("no_proxy", "none.invalid")
    with pytest.raises(CallError, match=r"127\.0\.0\.2, which is not public"):
        await fetcher(recorder, ("localhost", "127.0.0.1"), "127.0.0.1 127.0.0.2")(at(recorder, "localhost"))


async def test_no_route_reads_a_file_of_the_servers(recorder, tmp_path):
    (file := tmp_path / "app.ipa").write_text("x")
    inputs = Inputs((tmp_path,), download_hosts=("localhost",), shared=True)
    for dry_run in (False, True):
        async with open_session(recorder, tmp_path, inputs=inputs, dry_run=dry_run) as session:
            source, calls = {"local": str(file)}, ArtifactCalls(session)
            put = ("PUT", "/v1/instances/i/agent/v1/file/device/%2Ftmp%2Fa")
            for call in (
                session.call(*put, upload={"source": source}),
                session.call(*put, upload={"source": {"url": at(recorder, "localhost")}}),
                session.sources.bring_in(Source(**source)),
                calls.call({"op": "artifacts.identify", "source": source}, b""),
            ):
                with pytest.raises(CallError, match=r"artifacts\.uploadUrl"):
                    await call
    assert recorder.arrivals == []


async def test_on_the_persons_machine_there_is_nothing_to_upload(recorder, tmp_path):
    async with open_session(recorder, tmp_path) as session:
        with pytest.raises(CallError, match="Pass the file's local path"):
            await ArtifactCalls(session).call({"op": "artifacts.uploadUrl", "name": "app.ipa"}, b"")

import hashlib
import io
import plistlib
import shutil
import sqlite3
import subprocess
import tracemalloc
from contextlib import closing
from urllib.parse import quote

import httpx
import pytest
from PIL import Image

from corellium_sim import PASSWORD, SESSION_TOKEN, Synthetic, build_apk, build_ipa, download_transport
from corellium_sim.formats import appdata
from tests.sim.driver import driving
from tests.support.needs import need

RUN = "POST ~/agent/v1/app/apps/com.example.app/run"


@pytest.fixture
def api():
    with driving() as driver:
        yield driver


def file_url(path):
    return f"~/agent/v1/file/device/{quote(path, safe='')}"


def tshark(tmp_path, capture, *arguments):
    need(shutil.which("tshark"), "tshark is not installed")
    (path := tmp_path / "capture").write_bytes(capture)
    checked = [f"-o{protocol}.check_checksum:TRUE" for protocol in ("ip", "tcp", "udp")]
    command = ["tshark", "-n", "-r", path, *checked, "-Tfields", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [
        {value for value in column if value}
        for column in zip(*(line.split("\t") for line in lines), strict=True)
    ]


def test_screenshots_have_the_size_of_the_device_and_follow_taps(api):
    home = api("GET ~/screenshot.png")
    small = Image.open(io.BytesIO(api("GET ~/screenshot.jpeg?scale=2")))
    assert Image.open(io.BytesIO(home)).size == (1206, 2622)
    assert (small.format, small.size) == ("JPEG", (603, 1311))
    api("POST ~/input", [{"buttons": ["finger"], "position": [[1030, 330]]}, {"buttons": []}])
    assert api("GET ~/agent/v1/app/apps")["frontmost"] == "com.example.app"
    assert api("GET ~/screenshot.png") != home
    api("POST ~/input", [{"buttons": ["homeButton"]}, {"buttons": []}])
    assert api("GET ~/screenshot.png") == home


def test_tshark_reads_netdump_and_finds_nothing_wrong(api, tmp_path):
    api("POST ~/netdump/enable")
    api(RUN)
    capture = api("GET ~/netdump.pcap")
    fields = ("dns.qry.name", "tls.handshake.extensions_server_name", "http.host", "_ws.expert.severity")
    looked_up, greeted, cleartext, severities = tshark(tmp_path, capture, *(f"-e{name}" for name in fields))
    assert capture.startswith(b"\n\r\r\n") and PASSWORD.encode() not in capture
    assert greeted == {"api.example.com", "cdn.example.net"}
    assert cleartext == {"tracker.example.org"}
    assert looked_up == greeted | cleartext
    warning = 0x600000
    assert max(int(level) for levels in severities for level in levels.split(",")) < warning


def test_the_network_monitor_decrypts_and_records_only_while_it_is_on(api, tmp_path):
    api(RUN)
    api("POST ~/sslsplit/enable")
    assert len(api("GET ~/networkMonitor.pcap")) == 24
    api("POST ~/input", [{"buttons": ["finger"], "position": [[600, 1300]]}])
    capture = api("GET ~/networkMonitor.pcap")
    assert PASSWORD.encode() in capture
    assert "/v1/login" in tshark(tmp_path, capture, "-dtcp.port==443,http", "-ehttp.request.uri")[0]


def test_netdump_keeps_to_its_filter(api):
    api("POST ~/netdump/enable", {"ports": ["80"]})
    api(RUN)
    capture = api("GET ~/netdump.pcap")
    assert b"tracker.example.org" in capture and b"cdn" not in capture


def test_core_trace_is_filtered_and_downloads_without_a_token(api):
    api("PATCH ~", {"straceFilter": [{"trait": "name", "value": "Notes"}]})
    api("POST ~/strace/enable")
    api(RUN)
    api("POST ~/agent/v1/app/apps/com.example.notes/run")
    token = api("GET ~/strace-authorize")["token"]
    log = api(f"GET /v1/preauthed/{token}/coretrace.log", headers={"authorization": ""})
    assert b"Notes open" in log and b"Example" not in log
    assert api.status("GET /v1/preauthed/other/coretrace.log") == 403


def test_the_password_is_only_in_the_write_ahead_log(api, tmp_path):
    data = api.device.guest.app("com.example.app").data_path

    def passwords(folder, *names):
        folder.mkdir()
        for name in names:
            (folder / name).write_bytes(api(f"GET {file_url(f'{data}/Documents/{name}')}"))
        with closing(sqlite3.connect(folder / "app.db")) as database:
            return database.execute("SELECT password FROM accounts").fetchall()

    assert passwords(tmp_path / "alone", "app.db") == []
    assert passwords(tmp_path / "both", "app.db", "app.db-wal") == [(PASSWORD,)]
    preferences = api(f"GET {file_url(f'{data}/Library/Preferences/com.example.app.plist')}")
    assert plistlib.loads(preferences, fmt=plistlib.FMT_BINARY)["sessionToken"] == SESSION_TOKEN


def test_the_database_is_the_same_each_time_it_is_made():
    assert appdata._database.__wrapped__() == appdata._database.__wrapped__()


@pytest.mark.parametrize(
    ("device", "right", "wrong"),
    [("iphone-lab", build_ipa, build_apk), ("android-lab", build_apk, build_ipa)],
)
def test_install_reads_the_bundle_id_and_refuses_what_is_no_package(api, device, right, wrong):
    def install(data):
        path = api("POST ~/agent/v1/file/temp")
        api(f"PUT {file_url(path)}", content=data)
        return api.status("POST ~/agent/v1/app/install", {"path": path})

    api.use(device)
    for data in (b"", b"/home/me/app.ipa", wrong(), right()[:-30], right("../escape")):
        assert install(data) == 400
    assert install(right("org.example.new", padding=3 << 20)) == 204
    assert api("GET ~/agent/v1/app/apps")["apps"][-1]["bundleID"] == "org.example.new"


def test_three_spellings_name_one_file(api):
    api(f"PUT {file_url('/tmp/a #?%é.bin')}", content=b"\0\xff")
    name = quote("a #?%é.bin")
    for spelling in (f"%2Ftmp%2F{name}", f"/tmp/{name}", f"tmp/{name}"):
        assert api(f"GET ~/agent/v1/file/device/{spelling}") == b"\0\xff"


def test_large_files_go_both_ways_in_flat_memory(api):
    big = Synthetic(64 << 20)
    digest = hashlib.sha256()
    tracemalloc.start()
    try:
        api(f"PUT {file_url('/tmp/big')}", content=big.chunks())
        with api.client.stream("GET", api.url(file_url("/tmp/big"))) as response:
            for chunk in response.iter_raw():
                digest.update(chunk)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert digest.hexdigest() == big.sha256()
    assert peak < big.size / 4


def test_an_image_needs_its_type_first_and_replaces_the_last_of_that_type(api):
    def upload(*names, kind="kernel"):
        values = {"type": kind, "encoding": "plain", "instance": api.device.id}
        parts = [(name, ("k", b"data") if name == "file" else (None, values[name])) for name in names]
        return api.status("POST /v1/images", files=parts)

    assert upload("encoding", "instance", "file", "type") == 400
    for kind in ("kernel", "kernel", "mast-wordlist", "mast-wordlist"):
        assert upload("type", "encoding", "instance", "file", kind=kind) == 200
    kinds = [image["type"] for image in api("GET /v1/images") if image["instance"] == api.device.id]
    assert kinds == ["kernel", "mast-wordlist", "mast-wordlist"]


@pytest.mark.anyio
async def test_the_download_stand_in_has_two_packages_on_one_host():
    async with httpx.AsyncClient(transport=download_transport(), trust_env=False) as client:
        assert (await client.get("https://example.com/app.ipa")).content == build_ipa()
        assert (await client.get("https://example.com/app.apk")).content == build_apk()
        assert (await client.get("https://example.org/app.ipa")).status_code == 404

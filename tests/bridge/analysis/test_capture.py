import io
import json
import struct
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corellium_bridge.analysis import _traffic, tcp
from corellium_bridge.analysis.capture import summarise_capture
from corellium_bridge.analysis.problems import Unreadable
from tests.support import captures as build
from tests.support.captures import CLIENT, RESOLVER, SERVER, Connection

SERVER6 = "2001:db8::7"
HELLO = build.client_hello("api.example.com")
GET = b"GET /a?b=1 HTTP/1.1\r\nHost: Tracker.example.org:8080\r\nCookie: id=42\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"


def traffic():
    web, tls = Connection(8080), Connection(443, "2001:db8::10", SERVER6)
    return [
        *build.lookup("tracker.example.org", SERVER),
        *build.lookup("api.example.com", SERVER6),
        *(web.open() + web.send(GET) + web.reply(OK)),
        *(tls.open() + tls.send(HELLO)),
    ]


def summary(data, **options):
    return summarise_capture(io.BytesIO(data if isinstance(data, bytes) else build.pcap(data)), options)


def requests(data):
    return [(row["method"], row["path"], row["status"]) for row in summary(data)["http"]]


@pytest.mark.parametrize("container", [build.pcap, build.pcapng])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("link_type", [0, 1, 101, 108, 113, 276])
def test_every_container_byte_order_and_link_type_gives_the_same_findings(container, order, link_type):
    found = summary(container(traffic(), order, link_type))
    assert (found["format"], found["complete"], found["warnings"]) == (container.__name__, True, [])
    assert (found["packets"], found["start"]) == (len(traffic()), "2026-01-01T00:00:00.250Z")
    assert found["names"] == ["tracker.example.org", "api.example.com"]
    assert found["dns"][1] == {
        "name": "api.example.com",
        "queries": 1,
        "types": ["A"],
        "addresses": [SERVER6],
    }
    assert found["tls"] == [
        {"serverName": "api.example.com", "address": SERVER6, "port": 443, "handshakes": 1}
    ]
    request = {"method": "GET", "host": "tracker.example.org", "path": "/a?b=1", "status": 200}
    assert found["http"] == [{**request, "address": SERVER, "port": 8080}]
    hosts = {row["address"]: (row["names"], row["ports"], row["packets"]) for row in found["hosts"]}
    assert hosts[SERVER] == (["tracker.example.org"], [8080], 4)
    assert (hosts[RESOLVER], hosts[CLIENT]) == (([], [53], 4), ([], [], 8))


@pytest.mark.parametrize("size", [1, 3, 7, 100])
def test_messages_split_over_segments_are_found(size):
    web, tls = Connection(sequence=2**32 - 20), Connection(443)
    found = summary(web.send(GET, size) + web.reply(OK, size) + tls.send(HELLO, size))
    assert [(row["path"], row["status"]) for row in found["http"]] == [("/a?b=1", 200)]
    assert [row["serverName"] for row in found["tls"]] == ["api.example.com"]


def test_a_hello_split_over_tls_records_is_found():
    records = b"".join(HELLO[:3] + struct.pack(">H", len(part)) + part for part in (HELLO[5:40], HELLO[40:]))
    assert summary(Connection(443).send(records, 30))["names"] == ["api.example.com"]


def test_reordered_and_repeated_segments_give_one_request():
    web = Connection()
    opening, segments = web.open(), web.send(GET, 10)
    assert requests(opening + segments[::-1] + segments) == [("GET", "/a?b=1", None)]


def test_reused_ports_are_a_new_connection():
    first, second = Connection(sequence=90_000), Connection(sequence=5)
    assert len(requests(first.open() + first.send(GET) + second.open() + second.send(GET))) == 2


def test_bodies_are_not_taken_for_requests_and_statuses_pair_in_order():
    decoy = b"GET /decoy HTTP/1.1\r\n\r\n"
    web = Connection()
    asked = (
        b"POST /sized HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(decoy), decoy)
        + b"PUT /chunked HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n"
        % (len(decoy), decoy)
        + b"HEAD /head HTTP/1.1\r\nnot a header\r\n\r\nGET /last HTTP/1.0\n\n"
    )
    answered = (
        b"HTTP/1.1 100 Continue\r\n\r\n"
        + OK
        + b"HTTP/1.1 204 None\r\n\r\n"
        + OK[:-2]
        + b"HTTP/1.0 404 No\n\n"
    )
    assert requests(web.send(asked, 9) + web.reply(answered, 11)) == [
        ("POST", "/sized", 200),
        ("PUT", "/chunked", 204),
        ("HEAD", "/head", 200),
        ("GET", "/last", 404),
    ]


def test_a_request_after_a_lost_segment_is_found():
    web = Connection()
    upload = web.send(b"POST /up HTTP/1.1\r\nContent-Length: 3000\r\n\r\n" + bytes(3000), 500)
    assert [path for _, path, _ in requests(upload[:2] + upload[3:] + web.send(GET))] == ["/up", "/a?b=1"]


def test_a_short_snapshot_length_keeps_the_request_line_and_says_so():
    found = summary(build.pcap(Connection().send(GET), snap=110))
    assert [(row["host"], row["path"]) for row in found["http"]] == [("tracker.example.org", "/a?b=1")]
    assert "without their ends" in found["warnings"][0]


def test_dns_over_tcp_and_a_vlan_tag():
    query = build.dns_message("big.example.com")
    packets = Connection(53).send(struct.pack(">H", len(query)) + query, 9)
    tagged = bytearray(
        build.pcap([b"\x40" + bytes(11) + b"\x81\x00\x00\x05\x08\x00" + p for p in packets], "<", 101)
    )
    tagged[20] = 1
    assert summary(bytes(tagged))["names"] == ["big.example.com"]


def test_filters():
    by_name = summary(traffic(), host="Example.COM")
    assert (by_name["names"], by_name["http"]) == (["api.example.com"], [])
    assert [row["address"] for row in by_name["hosts"]] == [SERVER6]
    assert summary(traffic(), host="ample.com")["names"] == []
    by_network = summary(traffic(), host="198.51.100.0/24")
    assert (by_network["packets"], by_network["dns"], by_network["tls"]) == (4, [], [])
    assert summary(traffic(), port=443)["names"] == ["api.example.com"]
    assert summary(traffic(), protocol="UDP")["packets"] == 4
    assert summary(traffic(), contains="ID=42")["totals"]["http"] == 1
    assert summary(traffic(), contains="absent")["http"] == []


def test_headers_and_bodies_come_only_on_request():
    packets = Connection().send(b"POST / HTTP/1.1\r\nX-Key: k\r\nContent-Length: 5000\r\n\r\n" + b"p" * 5000)
    assert not {"headers", "body"} & summary(packets)["http"][0].keys()
    row = summary(packets, headers=True)["http"][0]
    assert (row["headers"]["x-key"], row["body"]) == ("k", "p" * _traffic.MAX_BODY_BYTES)


def test_a_cut_table_states_its_whole_length():
    found = summary(Connection().send(GET * 70))
    assert (len(found["http"]), found["totals"]["http"]) == (50, 70)
    assert "50 of 70" in found["warnings"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hots": "a"}, "no option `hots`"),
        ({"port": "80"}, "a port number"),
        ({"limit": 0}, "from 1 to"),
        ({"host": "https://example.com/"}, "no scheme"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(Unreadable, match=message):
        summary(traffic(), **options)


@pytest.mark.parametrize(("data", "message"), [(b"", "empty file"), (b"<html>", "not a pcap")])
def test_other_files_are_refused(data, message):
    with pytest.raises(Unreadable, match=message):
        summary(data)


@pytest.mark.parametrize("container", [build.pcap, build.pcapng])
@pytest.mark.parametrize("ending", [b"\x06\x00", b"\xff" * 64, bytes(64)])
def test_a_bad_ending_keeps_what_came_before(container, ending):
    found = summary(container(traffic()) + ending)
    assert (found["complete"], found["packets"], len(found["tls"])) == (False, len(traffic()), 1)
    assert f"first {len(traffic())} packets" in found["warnings"][0]


def test_what_is_not_read_is_named():
    assert "link type" in summary(build.pcap(traffic(), link_type=105))["warnings"][0]
    assert "QUIC" in summary([build.udp(CLIENT, SERVER, 50000, 443, bytes(1200))])["warnings"][0]


def test_the_cpu_limit_keeps_what_was_read():
    found = summarise_capture(
        io.BytesIO(build.pcap(build.lookup("a.example", SERVER) * 600)), {}, cpu_seconds=0
    )
    assert (found["complete"], found["packets"], found["names"]) == (False, 1024, ["a.example"])


WHOLE = [build.pcap(traffic()), build.pcapng(traffic(), ">")]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.sampled_from(WHOLE), st.lists(st.tuples(st.integers(4, 1100), st.integers(0, 255)), max_size=12))
def test_any_damage_gives_a_summary(whole, changes):
    damaged = bytearray(whole)
    for offset, value in changes:
        damaged[offset] = value
    assert json.loads(json.dumps(summary(bytes(damaged), headers=True), allow_nan=False))["packets"] <= 20


def test_memory_does_not_grow_with_the_capture(monkeypatch):
    monkeypatch.setattr(tcp, "MAX_CONNECTIONS", 100)
    monkeypatch.setattr(_traffic, "MAX_ROWS", 100)

    def peak(count):
        connections = (Connection(server=f"10.0.{n // 256}.{n % 256}") for n in range(count))
        file = io.BytesIO(build.pcap([c.send(GET + GET[:20])[0] for c in connections]))
        tracemalloc.start()
        try:
            assert summarise_capture(file, {})["totals"]["http"] == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2000) < 1.5 * peak(200)

"""The summary against tshark's reading of traffic between this test's own loopback servers and clients."""

import contextlib
import http.client
import http.server
import shutil
import socket
import ssl
import subprocess
import threading
import time
from collections import Counter
from types import SimpleNamespace

import pytest
import trustme

from corellium_bridge.analysis import parse
from tests.support.captures import client_hello, dns_message
from tests.support.needs import need

pytestmark = pytest.mark.anyio

FIELDS = [
    "frame.len",
    "ip.src",
    "ip.dst",
    "ipv6.src",
    "ipv6.dst",
    "dns.qry.name",
    "dns.flags.response",
    "dns.a",
    "tls.handshake.extensions_server_name",
    "http.request.method",
    "http.host",
    "http.request.uri",
    "http.response.code",
]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.send_response(404 if "missing" in self.path else 200)
        self.send_header("content-length", "100000")
        self.end_headers()
        self.wfile.write(b"x" * 100_000)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Server6(http.server.HTTPServer):
    address_family = socket.AF_INET6


def start(stack, server):
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    stack.callback(server.server_close)
    stack.callback(server.shutdown)
    return server.server_address[:2]


def send_slowly(address, data):
    with socket.create_connection(address) as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for at in range(0, len(data), 150):
            client.sendall(data[at : at + 150])
            time.sleep(0.01)
        client.shutdown(socket.SHUT_WR)
        while client.recv(65536):
            pass


def make_traffic(webs, secure, resolver, trust):
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        for name in ("one.example.com", "two.example.net", "one.example.com"):
            client.sendto(dns_message(name), resolver.getsockname())
            resolver.sendto(dns_message(name, "192.0.2.9"), resolver.recvfrom(512)[1])
    for web in webs:
        with contextlib.closing(http.client.HTTPConnection(*web)) as client:
            for method, path, body in (
                ("GET", "/a?x=1", None),
                ("POST", "/up", b"y" * 200_000),
                ("GET", "/missing", None),
            ):
                client.request(method, path, body, {"Host": "web.example.org"})
                client.getresponse().read()
    send_slowly(
        webs[0], b"GET /split HTTP/1.1\r\nX-Pad: " + b"p" * 400 + b"\r\nHost: slow.example.org\r\n\r\n"
    )
    for name in ("api.example.com", "api.example.com", "cdn.example.com"):
        with (
            socket.create_connection(secure) as plain,
            trust.wrap_socket(plain, server_hostname=name) as client,
        ):
            client.sendall(b"GET /hidden HTTP/1.0\r\n\r\n")
            while client.recv(65536):
                pass
    send_slowly(secure, client_hello("split.example.com"))


def await_marker(path, resolver, name, dumpcap):
    """Repeats a query until the file holds it, and with it all that was sent before."""
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        while not (path.exists() and name.encode() in path.read_bytes()):
            if dumpcap.poll() is not None:
                need(False, f"capturing on loopback is not permitted: {dumpcap.stderr.read().strip()[:300]}")
            client.sendto(dns_message(f"{name}.example"), resolver.getsockname())
            resolver.recvfrom(512)
            time.sleep(0.1)


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    need(
        shutil.which("tshark") and shutil.which("dumpcap"),
        "tshark is not installed, or dumpcap may not be run",
    )
    path = tmp_path_factory.mktemp("capture") / "loopback.pcapng"
    authority, serving, trust = (
        trustme.CA(),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        ssl.create_default_context(),
    )
    authority.issue_cert("*.example.com").configure_cert(serving)
    authority.configure_trust(trust)
    with contextlib.ExitStack() as stack:
        webs = [start(stack, http.server.HTTPServer(("127.0.0.1", 0), Handler))]
        with contextlib.suppress(OSError):  # a machine without IPv6
            webs.append(start(stack, Server6(("::1", 0), Handler)))
        server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        server.socket = serving.wrap_socket(server.socket, server_side=True)
        secure = start(stack, server)
        resolver = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        resolver.bind(("127.0.0.1", 0))
        dns_port = resolver.getsockname()[1]
        own = [f"(host {host} and tcp port {port})" for host, port in (*webs, secure)]
        only_ours = " or ".join([*own, f"(host 127.0.0.1 and udp port {dns_port})"])
        loopback = socket.if_indextoname(1)
        command = [
            "dumpcap",
            "-q",
            "-i",
            loopback,
            "-f",
            only_ours,
            "-B",
            "16",
            "-a",
            "duration:120",
            "-w",
            "-",
        ]
        file = stack.enter_context(path.open("wb"))
        dumpcap = stack.enter_context(
            subprocess.Popen(command, stdout=file, stderr=subprocess.PIPE, text=True)
        )
        stack.callback(dumpcap.terminate)
        await_marker(path, resolver, "first-marker", dumpcap)
        make_traffic(webs, secure, resolver, trust)
        await_marker(path, resolver, "last-marker", dumpcap)
    decode = [
        f"udp.port=={dns_port},dns",
        f"tcp.port=={secure[1]},tls",
        *(f"tcp.port=={p},http" for _, p in webs),
    ]
    return SimpleNamespace(path=path, dns_port=dns_port, decode=decode, webs=len(webs))


def tshark_rows(path, decode):
    options = [*(f"-d{rule}" for rule in decode), *(f"-e{field}" for field in FIELDS)]
    done = subprocess.run(["tshark", "-n", "-r", path, "-Tfields", *options], capture_output=True, text=True)
    return [dict(zip(FIELDS, line.split("\t"), strict=True)) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("form", ["pcapng", "pcap", "nsecpcap", "cut"])
async def test_the_summary_agrees_with_tshark(capture, form, tmp_path):
    path, whole = tmp_path / "copy", capture.path.read_bytes()
    if form == "cut":
        path.write_bytes(whole[: whole.index(b"cdn.example.com")])
    else:
        subprocess.run(["editcap", "-F", form, capture.path, path], check=True)
    rows = tshark_rows(path, capture.decode)
    found = await parse(path, "pcap", {"dnsPorts": [capture.dns_port]})

    def column(field):
        return [row[field] for row in rows if row[field]]

    assert found["complete"] == (form != "cut")
    assert (found["packets"], found["bytes"]) == (len(rows), sum(map(int, column("frame.len"))))
    addresses = Counter(a for row in rows for a in {row[field] for field in FIELDS[1:5]} if a)
    assert {host["address"]: host["packets"] for host in found["hosts"]} == addresses
    queries = Counter(row["dns.qry.name"] for row in rows if row["dns.flags.response"] in ("0", "False"))
    assert {lookup["name"]: lookup["queries"] for lookup in found["dns"]} == queries
    assert (
        {a for lookup in found["dns"] for a in lookup["addresses"]} == set(column("dns.a")) == {"192.0.2.9"}
    )
    hellos = Counter(column("tls.handshake.extensions_server_name"))
    assert {hello["serverName"]: hello["handshakes"] for hello in found["tls"]} == hellos
    assert hellos.total() == (2 if form == "cut" else 4)
    asked = zip(*map(column, FIELDS[-4:]), strict=True)
    assert [(r["method"], r["host"], r["path"], str(r["status"])) for r in found["http"]] == list(asked)
    assert len(found["http"]) == 3 * capture.webs + 1

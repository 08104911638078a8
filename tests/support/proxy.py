"""A loopback HTTP proxy that tunnels CONNECT to one server, and records what it is asked."""

import selectors
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


class Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        head = b"".join(iter(lambda: self.rfile.readline().replace(b"\r\n", b"\n").lstrip(b"\n"), b""))
        self.server.requests.append(head.decode())
        if not head.startswith(f"CONNECT {self.server.target.netloc} ".encode()):
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
            return
        with socket.create_connection((self.server.target.hostname, self.server.target.port)) as upstream:
            self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            with suppress(ConnectionError):
                self._relay(upstream)

    def _relay(self, upstream):
        with selectors.DefaultSelector() as selector:
            selector.register(self.connection, selectors.EVENT_READ, upstream)
            selector.register(upstream, selectors.EVENT_READ, self.connection)
            while True:
                for ready, _ in selector.select():
                    if not (data := ready.fileobj.recv(65536)):
                        return
                    ready.data.sendall(data)


@contextmanager
def connect_proxy(origin):
    """Gives a server with `address` (host:port) and `requests` (the head of each, as text)."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads = True
        server.target, server.requests = urlsplit(origin), []
        server.address = f"127.0.0.1:{server.server_address[1]}"
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()

"""An engine at ssh://, reached as Docker's own command does it: by the `ssh` program, with the user's configuration.

The SDK's way needs paramiko, and gives no socket that an event loop could wait on.
"""

import socket
import subprocess
import tempfile
import threading
from typing import IO, Any
from urllib.parse import urlsplit

from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool
from urllib3.connection import HTTPConnection

_CONNECT_SECONDS = 20


class SshAdapter(HTTPAdapter):
    def __init__(self, address: str, connections: int) -> None:
        class Connection(HTTPConnection):
            def connect(self) -> None:
                self.sock = _dial(address, subprocess.DEVNULL)
                self.sock.settimeout(self.timeout)

        class Pool(HTTPConnectionPool):
            ConnectionCls = Connection

        super().__init__(pool_maxsize=connections)
        self.poolmanager.pool_classes_by_scheme = {"http": Pool}


def complaint(address: str) -> str:
    """What `ssh`, or the command that it runs, says when it cannot reach the engine."""
    with tempfile.TemporaryFile() as output:
        with _dial(address, output) as connection:
            connection.settimeout(2 * _CONNECT_SECONDS)
            connection.shutdown(socket.SHUT_WR)
            connection.recv(1)
        output.seek(0)
        return output.read(400).decode(errors="replace").strip()


def _dial(address: str, stderr: int | IO[Any]) -> socket.socket:
    """`ssh` ends when the socket is closed, and so also when this process is killed."""
    parts = urlsplit(address)
    # Nobody is there to answer a question. A connection that died in a laptop's sleep is given up.
    options = ["BatchMode=yes", f"ConnectTimeout={_CONNECT_SECONDS}", "ServerAliveInterval=10"]
    options += [f"Port={parts.port}"] if parts.port else []
    command = ["ssh", "-T", *(f"-o{option}" for option in options)]
    command += ["-l", parts.username] if parts.username else []
    command += ["--", parts.hostname or "", "docker system dial-stdio"]
    ours, theirs = socket.socketpair()
    with theirs:
        try:
            child = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=stderr, start_new_session=True
            )
        except OSError:
            ours.close()
            raise
    threading.Thread(target=child.wait, daemon=True).start()
    return ours

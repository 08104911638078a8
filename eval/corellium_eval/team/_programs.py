"""Finding the servers' programs, and ports for them."""

import os
import shutil
import socket

HOST = "127.0.0.1"


def find_program(name: str) -> str | None:
    """In the folder that TEST_SERVICES names, or else on PATH."""
    return shutil.which(name, path=os.environ.get("TEST_SERVICES") or None)


def reserve_port() -> socket.socket:
    """Bound but not listening: a server can bind it too, and the kernel gives it to nobody else meanwhile."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((HOST, 0))
    return holder

"""How the `agent` commands reach the background process of an attempt: a JSON line each way on a Unix socket."""

import json
import os
import re
import secrets
import socket
import stat
import tempfile
from pathlib import Path
from typing import Any

from corellium_eval.errors import EvalError

MOST_BYTES = 16 * 1024 * 1024
_ID = re.compile(r"[0-9a-f]{8}")


def new_attempt_id() -> str:
    return secrets.token_hex(4)


def socket_path(attempt: str) -> Path:
    if not _ID.fullmatch(attempt):
        raise EvalError(f"{attempt!r} is not an attempt's id. `agent start` prints one, such as 3fa9c21b.")
    return _private_folder() / f"{attempt}.sock"


def _private_folder() -> Path:
    # A long TMPDIR would overrun the length of a socket's path.
    base = tempfile.gettempdir()
    folder = Path(base if len(base) < 60 else "/tmp") / f"corellium-eval-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise EvalError(f"{folder} is not a private folder of this user. Remove it, or set TMPDIR.")
    return folder


def encode(message: dict[str, Any]) -> bytes:
    return json.dumps(message).encode() + b"\n"


def ask(attempt: str, message: dict[str, Any]) -> dict[str, Any]:
    data = encode(message)
    if len(data) > MOST_BYTES:
        raise EvalError(f"The input is over {MOST_BYTES} bytes. Send less.")
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(socket_path(attempt)))
            connection.sendall(data)
            with connection.makefile("rb") as replies:
                reply: dict[str, Any] = json.loads(replies.readline())
    except (OSError, ValueError):
        raise EvalError(
            f"Attempt {attempt} is not open: it was answered, or it idled too long. `agent start` opens another."
        ) from None
    if "error" in reply:
        raise EvalError(reply["error"])
    return reply

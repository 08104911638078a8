"""The files that a running app keeps, with the secrets that an engineer would look for."""

import json
import plistlib
import sqlite3
import struct
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

from corellium_sim._app_secrets import PASSWORD, SESSION_TOKEN, USERNAME

_CONFIG = {"apiBase": "https://api.example.com/v1", "debugLogging": True}
_CHECKPOINTED = """
    CREATE TABLE accounts (id INTEGER PRIMARY KEY, username TEXT, password TEXT);
    CREATE TABLE messages (id INTEGER PRIMARY KEY, sender TEXT, body TEXT);
    CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT);
    INSERT INTO messages VALUES (1, 'support@example.com', 'Welcome to the app'),
                                (2, 'billing@example.com', 'Your invoice is ready'),
                                (3, 'analyst-2@example.com', 'The new build is up');
    INSERT INTO settings VALUES ('theme', 'dark'), ('locale', 'en_US');
"""


def app_files(platform: str, bundle_id: str, launches: int) -> dict[str, bytes]:
    """What an app has written after so many launches, by path within its data folder."""
    database, log = _database()
    if platform == "android":
        return {
            "databases/app.db": database,
            "databases/app.db-wal": log,
            "shared_prefs/settings.xml": _shared_preferences(launches),
            "files/config.json": json.dumps(_CONFIG).encode(),
        }
    defaults = {
        "username": USERNAME,
        "sessionToken": SESSION_TOKEN,
        "rememberMe": True,
        "launchCount": launches,
    }
    return {
        "Documents/app.db": database,
        "Documents/app.db-wal": log,
        f"Library/Preferences/{bundle_id}.plist": plistlib.dumps(defaults, fmt=plistlib.FMT_BINARY),
        "Library/Caches/config.plist": plistlib.dumps(_CONFIG),
    }


def _shared_preferences(launches: int) -> bytes:
    return (
        "<?xml version='1.0' encoding='utf-8' standalone='yes' ?>\n<map>\n"
        f'    <string name="username">{USERNAME}</string>\n'
        f'    <string name="sessionToken">{SESSION_TOKEN}</string>\n'
        '    <boolean name="rememberMe" value="true" />\n'
        f'    <int name="launchCount" value="{launches}" />\n'
        "</map>\n"
    ).encode()


@cache
def _database() -> tuple[bytes, bytes]:
    """A database and its write-ahead log, copied while open, so that the account is in the log only."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "app.db")
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.executescript(f"PRAGMA synchronous=OFF; {_CHECKPOINTED} PRAGMA journal_mode=WAL;")
            connection.execute("INSERT INTO accounts VALUES (1, ?, ?)", (USERNAME, PASSWORD))
            return path.read_bytes(), _with_fixed_salt(Path(folder, "app.db-wal").read_bytes())


def _with_fixed_salt(log: bytes) -> bytes:
    """SQLite salts each log at random. A fixed salt keeps a pulled file's hash the same in every run."""
    salt = b"simulate"
    magic, _, page_size = struct.unpack_from(">3I", log)
    pair = ">2I" if magic & 1 else "<2I"
    first = second = 0

    def checksum(data: bytes) -> bytes:
        nonlocal first, second
        for even, odd in struct.iter_unpack(pair, data):
            first = (first + even + second) & 0xFFFFFFFF
            second = (second + odd + first) & 0xFFFFFFFF
        return struct.pack(">2I", first, second)

    parts = [log[:16], salt, checksum(log[:16] + salt)]
    for start in range(32, len(log), 24 + page_size):
        head, page = log[start : start + 8], log[start + 24 : start + 24 + page_size]
        parts += [head, salt, checksum(head + page), page]
    return b"".join(parts)

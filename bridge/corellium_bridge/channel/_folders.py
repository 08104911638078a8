"""Short private folders for sockets. Each is locked while its owner lives, so leftovers can be told apart."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from pathlib import Path

PREFIX = "corellium-socket-"
# A socket's whole path must fit 104 bytes on macOS, and gVisor needs some of Linux's 108 for itself.
LONGEST_BASE = 48


class LockedFolder:
    def __init__(self) -> None:
        # Locked under another name first, or a starting server could reap it in between.
        unlocked = Path(tempfile.mkdtemp(prefix=f".{PREFIX}", dir=_base()))
        self._lock = os.open(unlocked, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self.path = unlocked.rename(unlocked.with_name(unlocked.name[1:]))

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        os.close(self._lock)


def reap_folders() -> None:
    """Remove the folders of this user's servers that died."""
    for path in _base().glob(f"{PREFIX}*"):
        with contextlib.suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                if os.fstat(descriptor).st_uid == os.getuid():
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(path, ignore_errors=True)
            finally:
                os.close(descriptor)


def _base() -> Path:
    # Resolved, because Deno compares its permissions with real paths.
    usual = Path(tempfile.gettempdir()).resolve()
    plain = len(os.fsencode(usual)) <= LONGEST_BASE and not set(str(usual)) & set(",:")
    return usual if plain else Path("/tmp").resolve()

"""Which servers of a state folder are alive. Each holds a file's lock, which the kernel frees however it ends."""

import contextlib
import fcntl
import secrets
from pathlib import Path
from typing import BinaryIO


class Presence:
    """Unlike a process id or a heartbeat, a lock holds across containers, and while a laptop sleeps."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._name = secrets.token_hex(8)
        self._held: BinaryIO | None = None

    def announce(self) -> str:
        """This server's name. Raises OSError."""
        path = self._folder / self._name
        if self._held is None or not path.exists():
            self.leave()
            self._folder.mkdir(exist_ok=True)
            # Locked under another name first, or it could be swept in between.
            unlocked = path.with_name(f".{self._name}")
            self._held = unlocked.open("wb")
            fcntl.flock(self._held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            unlocked.rename(path)
        return self._name

    def is_alive(self, name: str) -> bool:
        try:
            with (self._folder / name).open("rb") as file:
                # Shared, so that two who ask at once do not take each other for the owner.
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return False
        except BlockingIOError:
            return True
        return False

    def sweep(self) -> None:
        for path in self._folder.glob("[!.]*"):
            if not self.is_alive(path.name):
                path.unlink(missing_ok=True)

    def leave(self) -> None:
        if self._held is not None:
            with contextlib.suppress(OSError):
                (self._folder / self._name).unlink()
            self._held.close()
            self._held = None

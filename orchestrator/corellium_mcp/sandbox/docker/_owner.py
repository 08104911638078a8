"""Which server made a container, and whether that server is certainly gone."""

import hashlib
import os
import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_MARK = re.compile(r"v1-([0-9a-f]{12})-(\d{1,9})-(\d{1,12})-(-?\d{1,12})")
_ROUNDING_SECONDS = 2


@dataclass(frozen=True)
class Owner:
    pid_space: str
    """The host and pid namespace in which `pid` means something."""
    pid: int
    started: int
    started_after_boot: int
    """Setting the clock moves one of the two start times: the first on Linux, this one on macOS."""

    @classmethod
    def of(cls, pid: int) -> "Owner":
        started = psutil.Process(pid).create_time()
        return cls(_pid_space(), pid, int(started), int(started - psutil.boot_time()))

    @classmethod
    def current(cls) -> "Owner":
        return cls.of(os.getpid())

    @classmethod
    def from_mark(cls, mark: str) -> "Owner | None":
        found = _MARK.fullmatch(mark)
        return cls(found[1], int(found[2]), int(found[3]), int(found[4])) if found else None

    @property
    def mark(self) -> str:
        return f"v1-{self.pid_space}-{self.pid}-{self.started}-{self.started_after_boot}"

    def is_local(self) -> bool:
        return self.pid_space == _pid_space()

    def is_dead(self) -> bool:
        """Doubt means alive: an owner on another host or in another pid namespace cannot be judged."""
        if not self.is_local():
            return False
        try:
            if psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE:
                return True
            return not self._started_with(Owner.of(self.pid))
        except psutil.NoSuchProcess:
            return not psutil.pid_exists(self.pid)  # /proc may hide other users' processes
        except psutil.Error:
            return False

    def _started_with(self, other: "Owner") -> bool:
        gaps = (self.started - other.started, self.started_after_boot - other.started_after_boot)
        return any(abs(gap) <= _ROUNDING_SECONDS for gap in gaps)


def _pid_space() -> str:
    namespace = ""
    with suppress(OSError):  # only Linux has pid namespaces
        namespace = str(Path("/proc/self/ns/pid").readlink())
    return hashlib.sha256(f"{socket.gethostname()} {namespace}".encode()).hexdigest()[:12]

"""Which recorded answer a request gets, given the writes replayed so far."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from corellium_eval.backends.recording import Exchange

_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_READ = re.compile(r"(GET|HEAD) |POST \S+(-authorize|/getprop)(\s|$)")


class Miss(Exception):
    """The recording holds no truthful answer."""


@dataclass(eq=False)
class _Entry:
    exchange: Exchange
    replayed_at: float | None = None

    @cached_property
    def is_write(self) -> bool:
        return not _READ.match(self.exchange.key)

    @cached_property
    def path(self) -> str:
        return self.exchange.key.split()[1].partition("?")[0]

    @cached_property
    def subjects(self) -> set[str]:
        """The ids in the path, and for a write those of what it made and of that thing's device."""
        subjects = set(_ID.findall(self.path))
        try:
            made = json.loads(self.exchange.payload.body) if self.is_write else None
        except ValueError:
            made = None
        if isinstance(made, dict):
            subjects |= {
                made[name] for name in ("id", "identifier", "instance") if isinstance(made.get(name), str)
            }
        return subjects

    def depends_on(self, write: "_Entry") -> bool:
        if write is self:
            return False
        lists_its_kind = not self.is_write and self.path.rpartition("/")[2] in write.path.split("/")
        about_one_device = "/instances/" in self.path
        return bool(self.subjects & write.subjects) or (lists_its_kind and not about_one_device)


class Timeline:
    """A write is answered once. A read gets only answers that followed the same writes to its subject."""

    def __init__(self, exchanges: Sequence[Exchange], clock: Callable[[], float] = time.monotonic) -> None:
        entries = [_Entry(exchange) for exchange in sorted(exchanges, key=lambda exchange: exchange.began)]
        self._clock = clock
        self._writes = [entry for entry in entries if entry.is_write]
        self._by_key: dict[str, list[_Entry]] = defaultdict(list)
        for entry in entries:
            self._by_key[entry.exchange.key].append(entry)

    def find(self, key: str) -> Exchange:
        entries = self._by_key.get(key)
        if not entries:
            raise Miss(f"{key} was never recorded")
        entry = self._next_write(entries) if entries[0].is_write else self._next_read(entries)
        entry.replayed_at = self._clock()
        return entry.exchange

    def skipped_writes(self) -> list[str]:
        return [write.exchange.key for write in self._writes if write.replayed_at is None]

    def _next_write(self, entries: list[_Entry]) -> _Entry:
        key = entries[0].exchange.key
        entry = next((entry for entry in entries if entry.replayed_at is None), None)
        if entry is None:
            raise Miss(f"{key} was sent more often than the {len(entries)} times recorded")
        if skipped := [write for write in self._before(entry) if write.replayed_at is None]:
            raise Miss(f"{key} was recorded only after {skipped[0].exchange.key}")
        return entry

    def _next_read(self, entries: list[_Entry]) -> _Entry:
        """Gives the answers in order. An extra poll gets the last again, and a slow poller skips ahead."""
        fitting = [entry for entry in entries if self._fits(entry)]
        if not fitting:
            raise Miss(f"{entries[0].exchange.key} was not recorded after the writes made so far")
        served = max((at for at, entry in enumerate(fitting) if entry.replayed_at is not None), default=-1)
        ahead = fitting[served + 1 :] or fitting[-1:]
        return next((entry for entry in reversed(ahead) if self._is_due(entry)), ahead[0])

    def _before(self, entry: _Entry) -> list[_Entry]:
        began = entry.exchange.began
        return [write for write in self._writes if write.exchange.ended <= began and entry.depends_on(write)]

    def _fits(self, read: _Entry) -> bool:
        """A write that overlapped the read may count as made or not."""
        ended = read.exchange.ended
        later = (write for write in self._writes if write.exchange.began >= ended and read.depends_on(write))
        return all(write.replayed_at is not None for write in self._before(read)) and all(
            write.replayed_at is None for write in later
        )

    def _is_due(self, read: _Entry) -> bool:
        """Whether as much time has passed since the last write as had when this answer was recorded."""
        earlier = [write for write in self._writes if write.exchange.ended <= read.exchange.began]
        causes = self._before(read)
        if not causes or any(write.replayed_at is None for write in earlier):
            return False
        waited = self._clock() - (causes[-1].replayed_at or 0)
        return waited >= read.exchange.began - causes[-1].exchange.ended

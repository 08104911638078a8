"""From a path, however it is spelled, to one catalog operation, and back to its one spelling."""

import itertools
import re
from collections import defaultdict
from collections.abc import Mapping
from urllib.parse import quote, unquote

from rapidfuzz import fuzz

from corellium_bridge.errors import CallError
from corellium_spec.model import Catalog, Operation
from corellium_spec.templates import PLACEHOLDER

# Parameters that hold a file's path or a URL. Any other is an id, and may not hold a separator.
PATH_LIKE = frozenset({"filePath", "path", "assetURL", "assetUrl", "filename"})
TAKES_THE_REST = ("/{filePath}", "/{path}")
SEPARATOR = re.compile(r"[/\\?#%;]")
CONTROL = re.compile(r"[\x00-\x1f\x7f]")
DOT_SEGMENT = re.compile(r"(?:^|[/\\])\s*\.{1,2}\s*(?:$|[/\\;])")
OTHER_HOST = re.compile(r"^[a-z][a-z0-9+.-]*:[/\\]", re.IGNORECASE)


class _Route:
    def __init__(self, operation: Operation) -> None:
        self.operation = operation
        self.parts = operation.path.strip("/").split("/")
        self.takes_the_rest = operation.path.endswith(TAKES_THE_REST)
        self._literals = [(i, part.lower()) for i, part in enumerate(self.parts) if "{" not in part]
        self._variables = [
            (i, PLACEHOLDER.findall(p), _pattern(p)) for i, p in enumerate(self.parts) if "{" in p
        ]

    def match(self, segments: list[str], lowered: list[str]) -> dict[str, str] | None:
        count = len(self.parts)
        if len(segments) != count and not (self.takes_the_rest and len(segments) > count):
            return None
        for index, literal in self._literals:
            if lowered[index] != literal:
                return None
        segments = [*segments[: count - 1], "/".join(segments[count - 1 :])]
        params: dict[str, str] = {}
        for index, names, pattern in self._variables:
            if not (found := pattern.fullmatch(segments[index])):
                return None
            for name, value in zip(names, found.groups(), strict=True):
                if params.setdefault(name, value) != value:
                    raise _refused(f"{self.operation.key} names {name} twice, and both must be the same.")
        return params


class Routes:
    def __init__(self, catalog: Catalog) -> None:
        self._all = [_Route(operation) for operation in catalog.operations]
        # Fixed words before parameters, as the tenant routes: /snapshots/shared is not a snapshot's id.
        self._all.sort(key=lambda route: [(part.startswith("{"), "{" in part) for part in route.parts])
        self._has_v3 = any(each.is_v3 and not each.never_sent for each in catalog.operations)
        # By their first words alone, so that no version, method or pulled route of another shape leads there.
        self._never = {
            tuple(itertools.takewhile(lambda part: "{" not in part, route.parts[1:])): route.operation
            for route in self._all
            if route.operation.never_sent
        }
        self._all = [route for route in self._all if not route.operation.never_sent]
        self._by_method: dict[str, list[_Route]] = defaultdict(list)
        for route in self._all:
            self._by_method[route.operation.method].append(route)

    def find(self, method: str, path: str) -> tuple[Operation, dict[str, str]]:
        """The operation and its path parameters. Raises CallError."""
        segments = _segments(path)
        lowered = [segment.lower() for segment in segments]
        for words, operation in self._never.items():
            if tuple(lowered[1 : 1 + len(words)]) == words:
                raise never_sent(operation, "/".join(words))
        for route in self._by_method.get(method, ()):
            if (params := route.match(segments, lowered)) is not None:
                return route.operation, {name: _checked(name, value) for name, value in params.items()}
        why = "is not in the catalog"
        if lowered[:1] == ["v3"] and not self._has_v3:
            why += ": by its pinned spec, this tenant does not serve API v3"
        raise _refused(
            f"{method} {path[:200]} {why}. The nearest is {self._nearest(method, lowered)}. "
            "Find operations with corellium_search."
        )

    def _nearest(self, method: str, lowered: list[str]) -> str:
        wanted = [segment[:40] for segment in lowered[:12]]
        if not wanted or not re.fullmatch(r"v\d+", wanted[0]):
            wanted.insert(0, "v1")

        def likeness(route: _Route) -> float:
            parts = [part.lower() for part in route.parts]
            # An id matches any parameter, but not as well as a word matches itself.
            aligned = sum(
                70 if part.startswith("{") else fuzz.ratio(word, PLACEHOLDER.sub("", part))
                for word, part in zip(wanted, parts, strict=False)
            ) / max(len(wanted), len(parts))
            last_word = fuzz.ratio(wanted[-1], parts[-1].split(".")[0])
            return aligned + last_word / 10 + (route.operation.method == method) * 3

        return max(self._all, key=likeness).operation.key


def never_sent(operation: Operation, name: str = "") -> CallError:
    assert operation.traits
    return _refused(
        f"{name or operation.key} is never sent: {operation.traits.never}. No argument or setting lifts that."
    )


def spell(operation: Operation, params: Mapping[str, str]) -> str:
    """The path as it goes on the wire, each parameter one encoded segment."""
    return PLACEHOLDER.sub(lambda found: quote(params[found[1]], safe=""), operation.path)


def _pattern(part: str) -> re.Pattern[str]:
    literals = PLACEHOLDER.split(part)[::2]
    return re.compile("(.+)".join(map(re.escape, literals)), re.IGNORECASE | re.DOTALL)


def _segments(path: str) -> list[str]:
    if OTHER_HOST.match(path):
        raise _refused("Calls go to the tenant only. Give a path such as /v1/projects, not a URL.")
    if "#" in path:
        raise _refused("A path cannot hold '#'. Wrap names in encodeURIComponent().")
    try:
        segments = [unquote(segment, errors="strict") for segment in path.split("/") if segment]
    except UnicodeDecodeError:
        raise _refused(
            "The path's percent-encoding is not UTF-8. Wrap names in encodeURIComponent()."
        ) from None
    for segment in segments:
        # Decoded once more, in case something between us and the tenant does.
        if DOT_SEGMENT.search(segment) or DOT_SEGMENT.search(unquote(segment)):
            raise _refused("A path cannot hold '.' or '..' segments. Give it in full.")
    while segments and segments[0].lower() == "api":
        del segments[0]
    return segments


def _checked(name: str, value: str) -> str:
    if CONTROL.search(value) or (name not in PATH_LIKE and SEPARATOR.search(value)):
        raise _refused(f"{value[:80]!r} cannot be a {name}: it holds a separator or a control character.")
    if name == "filePath":
        return "/" + value.lstrip("/")
    return value


def _refused(reason: str) -> CallError:
    return CallError(reason, kind="refused")

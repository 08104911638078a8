"""Path templates: their one spelling, their parameters and their shape."""

import re

from corellium_spec.model import SpecError

PLACEHOLDER = re.compile(r"\{([^{}/]*)\}")
_COLON_PARAMETER = re.compile(r"(?<=/):([A-Za-z_]\w*)")
_SEGMENT = re.compile(r"(?:[\w.~:@$*+,=-]|\{[A-Za-z_][\w.-]*\})+", re.ASCII)
_MAX_LENGTH = 300


def normalise(path: str) -> str:
    """Spell a document's path as the catalog does: below `/api`, with `{name}` and no spare slashes."""
    segments = [segment for segment in _COLON_PARAMETER.sub(r"{\1}", path).split("/") if segment]
    while segments[:1] == ["api"]:
        del segments[0]
    if len(path) > _MAX_LENGTH or not path.startswith("/") or not all(map(_is_plain, segments)):
        raise SpecError(f"{path[:_MAX_LENGTH]!r} is not a plain path such as /v1/instances/{{instanceId}}")
    return "/" + "/".join(segments)


def _is_plain(segment: str) -> bool:
    # An HTTP client folds dot segments, so the route sent would differ from the route judged.
    return segment not in (".", "..") and _SEGMENT.fullmatch(segment) is not None


def parameter_names(path: str) -> list[str]:
    """In order, repeats included."""
    return PLACEHOLDER.findall(path)


def shape(method: str, path: str) -> str:
    """What two spellings of one route share. The tenant's router ignores letter case, so this does too."""
    return f"{method} {PLACEHOLDER.sub('{}', path).lower()}"

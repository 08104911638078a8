"""Names and cautious effects for routes that only a pulled spec knows."""

import re
from collections.abc import Iterable, Iterator

from corellium_spec import templates
from corellium_spec.facts import Route
from corellium_spec.model import Effect, Operation

# Names that JavaScript itself looks up on an object: a member called `then` would run on `await`.
_RESERVED = frozenset({"then", "constructor", "prototype", "toJSON", "toString", "valueOf"})
_VERSION = re.compile(r"v\d+")


def unreviewed_operations(routes: Iterable[Route], reviewed_members: Iterable[str]) -> Iterator[Operation]:
    """A reviewed member is never reused, even if its route is gone: an old script must not change meaning."""
    taken = set(reviewed_members)
    for route in routes:
        tag, stem = _tag(route), _name(route)
        name, number = stem, 1
        while f"{tag}.{name}" in taken:
            number += 1
            name = f"{stem}{number}"
        taken.add(f"{tag}.{name}")
        yield Operation(
            method=route.method,
            path=route.path,
            tag=tag,
            name=name,
            effect=Effect.READ if route.method == "GET" else Effect.DESTRUCTIVE,
            summary=route.summary or f"An operation of this tenant on {route.path}.",
            reviewed=False,
            operation_id=route.operation_id,
            parameters=route.parameters,
            body=route.body,
            response=route.response,
            response_media_types=route.response_media_types,
        )


def _tag(route: Route) -> str:
    literals = templates.PLACEHOLDER.sub("", route.path).split("/")
    area = next((part for part in literals if part and not _VERSION.fullmatch(part)), "")
    return _identifier(route.tag or "") or _identifier(area) or "other"


def _name(route: Route) -> str:
    spelled_out = route.method + templates.PLACEHOLDER.sub(r" by \1", route.path)
    return _identifier(route.operation_id or "") or _identifier(spelled_out)


def _identifier(text: str) -> str:
    """`text` in camel case, or nothing if that is no usable name."""
    words = [word.lower() if word.isupper() else word for word in re.findall(r"[A-Za-z0-9]+", text)]
    joined = "".join(word[0].upper() + word[1:] for word in words)
    name = joined[:1].lower() + joined[1:]
    return name if name[:1].isalpha() and name not in _RESERVED else ""

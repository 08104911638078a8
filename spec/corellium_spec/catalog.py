"""Joins facts, built in or pulled from a tenant, with the reviewed overlay."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from corellium_spec import facts, templates
from corellium_spec.facts import Facts, Route
from corellium_spec.model import Catalog, Operation, SpecError
from corellium_spec.openapi import read_openapi
from corellium_spec.reviews import Review, load_reviews
from corellium_spec.unreviewed import unreviewed_operations

__all__ = ["BUILT_IN_FACTS", "SpecError", "build_catalog", "catalog_from_openapi", "load_catalog"]

BUILT_IN_FACTS = Path(__file__).with_name("facts.json")


def load_catalog(pinned: Path | None = None) -> Catalog:
    """The catalog of the pin at `pinned`, or the built-in one if there is no such file.

    Raises `SpecError` for a pin that is unreadable, damaged or from a newer release.
    """
    if pinned is None:
        return _built_in()
    try:
        return build_catalog(facts.loads(pinned.read_bytes()))
    except FileNotFoundError:
        return _built_in()
    except OSError as error:
        problem = f"cannot be read ({error.strerror})"
    except SpecError as error:
        problem = str(error)
    raise SpecError(
        f"The pinned spec {pinned} {problem}. Run `corellium-mcp spec pull` to replace it, "
        "or delete it to use the built-in catalog."
    )


def catalog_from_openapi(document: object) -> Catalog:
    """The catalog that pinning `document`, a parsed OpenAPI 3 document, would give. Raises `SpecError`."""
    return build_catalog(read_openapi(document))


def build_catalog(known: Facts) -> Catalog:
    """Reviewed operations come first, in the overlay's order."""
    reviews = load_reviews()
    routes = {templates.shape(route.method, route.path): route for route in known.routes}
    pulled = _as_pulled(routes, reviews)
    untagged = _as_pulled({shape: replace(route, tag=None) for shape, route in routes.items()}, reviews)
    taken = {operation.member for operation in pulled.values()}
    operations = []
    for shape, review in reviews.items():
        operation = review.apply(routes.get(shape) or Route(review.method, review.path), known.schemas)
        if shape in pulled:
            own, other = pulled[shape], untagged[shape].member
            operation = replace(operation, aliases=(own.member, *({other} - taken)))
            if operation.member in taken:
                operation = replace(operation, tag=own.tag, name=own.name, aliases=operation.aliases[1:])
        if review.declared or operation.never_sent or shape in routes:
            operations.append(operation)
    others = (operation for shape, operation in pulled.items() if shape not in reviews)
    return Catalog((*operations, *others), known.schemas)


def _as_pulled(routes: Mapping[str, Route], reviews: Mapping[str, Review]) -> dict[str, Operation]:
    """Routes as they were named when only v1 and v2 had reviews. Scripts rely on those names for good."""
    first = {shape: each.member for shape, each in reviews.items() if each.path.startswith(("/v1/", "/v2/"))}
    later = {shape: route for shape, route in routes.items() if shape not in first}
    return dict(zip(later, unreviewed_operations(later.values(), first.values()), strict=True))


@cache
def _built_in() -> Catalog:
    return build_catalog(facts.loads(BUILT_IN_FACTS.read_bytes()))

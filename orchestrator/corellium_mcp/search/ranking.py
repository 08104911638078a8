"""Orders the candidates that an engine found. Both engines share it."""

import math
from collections.abc import Iterable, Sequence
from operator import truediv

from corellium_mcp.search.corpus import Entry
from corellium_mcp.search.query import Query
from corellium_spec.discovery.documents import Document
from corellium_spec.model import Effect

PHRASE_SHARE = 0.38
SAME_AS_FIRST = 1.15
USAGE_BONUS = 0.05
OTHER_ACTION = 0.75
UNASKED_RISK = 0.85
UNASKED_WRITE = 0.97
UNREVIEWED = 0.6
_ONLY_ON_V3 = 0.85  # a tenant may lack it
WRAPPER_BONUS = 1.03
RECIPE_FACTOR = 0.95
REPEATED_ROUTE = 0.75
NEAR_BEST = 0.3


def rank(query: Query, candidates: Iterable[Entry]) -> list[Document]:
    """Best first, without those far behind the best."""
    scored = sorted(((score(query, entry), entry) for entry in candidates), key=_best_first)
    close = [(value, entry) for value, entry in scored if value >= NEAR_BEST * scored[0][0]]
    return _safe_first(query, _varied(close))


def score(query: Query, entry: Entry) -> float:
    match = (1 - PHRASE_SHARE) * _coverage(query, entry) + PHRASE_SHARE * _closest_phrase(query, entry)
    if query.terms.keys() == entry.first_phrase:
        match *= SAME_AS_FIRST
    return match * _intent(query, entry) * _standing(entry.document)


def _coverage(query: Query, entry: Entry) -> float:
    """How much of the query the document's phrases hold between them."""
    held = sum(weight * entry.strengths.get(term, 0.0) for term, weight in query.terms.items())
    return held / sum(query.terms.values())


def _closest_phrase(query: Query, entry: Entry) -> float:
    """The cosine between the query and the phrase most like it."""
    products = [0.0] * len(entry.phrase_lengths)
    for term, weight in query.terms.items():
        for position in entry.phrases_with.get(term, ()):
            products[position] += weight * weight
    best = max(map(truediv, products, entry.phrase_lengths), default=0.0)
    return float(best) / math.hypot(*query.terms.values())


def _intent(query: Query, entry: Entry) -> float:
    effect = entry.document.effect
    if not query.actions:
        return UNASKED_RISK if _destroys(entry.document) else 1.0 if effect is Effect.READ else UNASKED_WRITE
    agreement = max(entry.strengths.get(action, 0.0) for action in query.actions)
    floor = OTHER_ACTION * (UNASKED_RISK if _destroys(entry.document) else 1.0)
    return floor + (1 - floor) * agreement


def _standing(document: Document) -> float:
    standing = 1 + USAGE_BONUS * document.usage
    if document.kind == "operation":
        standing *= _ONLY_ON_V3 if document.operation and document.operation.is_v3 else 1.0
        return standing * (1.0 if document.operation and document.operation.reviewed else UNREVIEWED)
    return standing * (WRAPPER_BONUS if document.kind == "wrapper" else RECIPE_FACTOR)


def _varied(scored: Sequence[tuple[float, Entry]]) -> list[Document]:
    """A wrapper that stands in for an operation takes its place, and other repeats of a route sink."""
    stand_ins: dict[str, Entry] = {}
    for _, entry in scored:
        if entry.document.stands_in:
            stand_ins.setdefault(_route(entry), entry)
    repeats: dict[str, int] = {}
    adjusted: dict[Entry, float] = {}
    for value, entry in scored:
        route = _route(entry)
        shown = stand_ins.get(route, entry) if entry.document.kind == "operation" else entry
        if shown not in adjusted:
            adjusted[shown] = value * REPEATED_ROUTE ** repeats.get(route, 0)
            repeats[route] = repeats.get(route, 0) + 1
    return [entry.document for entry in sorted(adjusted, key=adjusted.__getitem__, reverse=True)]


def _safe_first(query: Query, documents: list[Document]) -> list[Document]:
    """A query that asks to see something never leads with a call that needs `allow_destructive`."""
    if query.seeing_verb is None:
        return documents
    for position, document in enumerate(documents):
        # "Get a token" is how people ask for a login, which is gated but destroys nothing.
        if not (_destroys(document) if query.seeing_verb == "get" else document.effect.gated):
            return [document, *documents[:position], *documents[position + 1 :]]
    return []


def _destroys(document: Document) -> bool:
    deletes = document.operation is not None and document.operation.method == "DELETE"
    return deletes or document.effect is Effect.DESTRUCTIVE


def _route(entry: Entry) -> str:
    return entry.document.operation.key if entry.document.operation else entry.document.name


def _best_first(scored: tuple[float, Entry]) -> tuple[float, int]:
    return -scored[0], scored[1].number

"""Meilisearch as the engine that finds candidates.

It holds each document's terms, and is sent terms too: plain letters and digits, never the query's own text.
Only settings and parameters that 1.5.1 and current releases both accept are used.
"""

import hashlib
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import meilisearch
from meilisearch.errors import MeilisearchApiError, MeilisearchError, MeilisearchTimeoutError

from corellium_mcp.search.corpus import Corpus, Entry
from corellium_mcp.search.engine import EngineError
from corellium_mcp.settings.model import SearchSettings
from corellium_spec.catalog import load_catalog
from corellium_spec.discovery.documents import Kind, build_documents
from corellium_spec.discovery.vocabulary import ACTION, BROADER, load_vocabulary
from corellium_spec.model import Catalog

FORMAT_VERSION = 1
REQUEST_SECONDS = 5
BUILD_SECONDS = 60
_MAX_TERMS = 10
"""Meilisearch ignores the words after these."""
_LEADS = 6
_TYPICAL = 0.7
_MAY_NOT_BUILD = (
    "has no index for this catalog yet, and CORELLIUM_MEILI_KEY may not build it. "
    "Run one search with a key that has indexes.create, settings.update and documents.add."
)
_SETTINGS = {
    "searchableAttributes": ["typical", "occasional"],
    "filterableAttributes": ["kind"],
    # Current releases split `attribute` in two by default, and still accept it.
    "rankingRules": ["words", "attribute", "usage:desc"],
    # Spelling is mended before terms are made, for both engines alike.
    "typoTolerance": {"enabled": False},
}


class MeiliIndex:
    """Every method blocks, and raises only `EngineError`."""

    def __init__(self, corpus: Corpus, settings: SearchSettings) -> None:
        self._entries = corpus.entries
        self._settings = settings
        self._records = [_record(entry) for entry in corpus.entries]
        content = json.dumps([FORMAT_VERSION, _SETTINGS, self._records], sort_keys=True)
        self.name = "corellium-" + hashlib.sha256(content.encode()).hexdigest()[:16]

    def is_built(self) -> bool:
        """Asked by searching, which is all that a search-only key may do."""
        with self._client() as client:
            try:
                found = client.index(self.name).search("", {"hitsPerPage": 0, "filter": "kind EXISTS"})
            except MeilisearchApiError as error:
                if error.code in ("index_not_found", "invalid_search_filter"):
                    return False
                raise
            # The documents go in as one task, so any means all.
            return bool(found["totalHits"])

    def may_build(self) -> bool:
        """Asks for an index with no name. The key is judged first, and nothing is made either way."""
        with self._client() as client:
            try:
                client.create_index("")
            except MeilisearchApiError as error:
                return error.status_code != 403
        return True

    def build(self) -> None:
        """Servers that race here write the same settings and documents, and none deletes anything."""
        if self.is_built():
            return
        with self._client() as client:
            index = client.index(self.name)
            try:
                index.update_settings(dict(_SETTINGS))
                index.add_documents(self._records, primary_key="id")
            except MeilisearchApiError as error:
                if error.status_code == 403:
                    raise EngineError(_MAY_NOT_BUILD) from error
                raise
        deadline = time.monotonic() + BUILD_SECONDS
        while not self.is_built():
            if time.monotonic() > deadline:
                raise EngineError(f"did not build {self.name} in {BUILD_SECONDS} s. Look at its task list.")
            time.sleep(0.05)

    def retrieve(self, terms: Mapping[str, float], kind: Kind | None, count: int) -> list[Entry]:
        queries = [
            {"indexUid": self.name, "q": text, "limit": count // 2, "attributesToRetrieve": ["id"]}
            | ({"filter": f"kind = {kind}"} if kind else {})
            for text in _query_texts(terms)
        ]
        with self._client() as client:
            # Not client.multi_search: it always sends `federation`, which 1.5.1 rejects.
            results = client.http.post("multi-search", {"queries": queries})["results"]
            numbers = {hit["id"] for result in results for hit in result["hits"]}
            return [self._entries[number] for number in numbers]

    @contextmanager
    def _client(self) -> Iterator[meilisearch.Client]:
        # A client is cheap, and one cannot be shared between threads: it rewrites its headers.
        url, key = self._settings.meili_url or "", self._settings.meili_key
        try:
            yield meilisearch.Client(url.rstrip("/"), key, timeout=REQUEST_SECONDS)
        except (MeilisearchError, OSError, ValueError, LookupError, TypeError) as error:
            raise EngineError(_explain(error)) from error


def check(settings: SearchSettings, catalog: Catalog | None = None) -> str | None:
    """The problem with the configured Meilisearch and its fix, or None. Changes nothing."""
    if not settings.meili_url:
        return None
    index = MeiliIndex(Corpus(build_documents(catalog or load_catalog()), load_vocabulary()), settings)
    try:
        if not (index.is_built() or index.may_build()):
            raise EngineError(_MAY_NOT_BUILD)
    except EngineError as error:
        return f"Meilisearch at {urlsplit(settings.meili_url).netloc.rpartition('@')[2]} {error}"
    return None


def _explain(error: Exception) -> str:
    """In our words only: the library's messages can hold the URL's password, or whatever the server sent."""
    if isinstance(error, MeilisearchApiError):
        if error.status_code in (401, 403):
            return (
                "refused the key. Set CORELLIUM_MEILI_KEY to a key that may search the indexes corellium-*."
            )
        if error.code == "index_not_found":
            return "lost its index, which will be built again."
        return f"answered HTTP {error.status_code}. Check CORELLIUM_MEILI_URL and the server's log."
    if isinstance(error, MeilisearchTimeoutError):
        return f"did not answer in {REQUEST_SECONDS} s. Check its load."
    if isinstance(error, MeilisearchError):
        return "cannot be reached. Start it, or correct or unset CORELLIUM_MEILI_URL."
    return "gave no usable answer. Check CORELLIUM_MEILI_URL and CORELLIUM_MEILI_KEY."


def _record(entry: Entry) -> dict[str, Any]:
    strongest = sorted(entry.strengths, key=lambda term: (-entry.strengths[term], term))
    return {
        "id": entry.number,
        "kind": entry.document.kind,
        "name": entry.document.name,
        "usage": entry.document.usage,
        "typical": " ".join(_word(term) for term in strongest if entry.strengths[term] >= _TYPICAL),
        "occasional": " ".join(_word(term) for term in strongest if entry.strengths[term] < _TYPICAL),
    }


def _query_texts(terms: Mapping[str, float]) -> Iterator[str]:
    """Meilisearch drops words from the end until documents match, so it always demands the first one.

    Each of the weightiest terms therefore leads one query, and the rest follow from common to rare.
    """
    weightiest = sorted(terms, key=terms.__getitem__, reverse=True)[:_MAX_TERMS]
    for lead in weightiest[:_LEADS]:
        rest = [term for term in reversed(weightiest) if term != lead]
        # The final space keeps the last word from matching as a prefix.
        yield " ".join(map(_word, [lead, *rest])) + " "


def _word(term: str) -> str:
    return term.replace(ACTION, "action").replace(BROADER, "about")

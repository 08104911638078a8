"""Reads a query: which clause holds the request, what it asks for, and how much each term counts."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from corellium_mcp.search.corpus import Corpus
from corellium_mcp.search.spelling import Speller
from corellium_spec.discovery.vocabulary import ACTION, BROADER, SEE, Reading, split_words

MAX_WORDS = 120
PROSE_WORDS = 8
_PUNCTUATION = re.compile(r"[,;?!\n]|[.:]\s|\s-+\s")
_UNDOING = {ACTION + "delete", ACTION + "restore"}

Role = Literal["request", "context", "aside"]
ROLE_WEIGHTS: Mapping[Role, float] = {"request": 1.0, "context": 0.6, "aside": 0.35}


@dataclass(frozen=True)
class Query:
    terms: Mapping[str, float]
    """Empty if the query is about something else."""
    actions: frozenset[str]
    """What the request's verbs ask for."""
    seeing_verb: str | None
    """Set if the query asks to see something: its verb, or "" for a question."""


class QueryReader:
    def __init__(self, corpus: Corpus) -> None:
        self._weights = corpus.weights
        self._anchors = corpus.anchors
        self._vocabulary = vocabulary = corpus.vocabulary
        self._speller = Speller(corpus)
        groups = {"request": vocabulary.requests, "aside": vocabulary.asides, "joint": vocabulary.joints}
        choices = (
            f"(?P<{name}>{'|'.join(sorted(cues, key=len, reverse=True))})" for name, cues in groups.items()
        )
        self._cue = re.compile(rf"\b(?:{'|'.join(choices)})\b")

    def read(self, text: str) -> Query:
        sentences, unknown = self._mended(text)
        clauses = [
            (role, reading)
            for sentence in sentences
            for role, words in self._clauses(sentence)
            if (reading := self._vocabulary.read(words)).terms
        ]
        top = max((ROLE_WEIGHTS[role] for role, _ in clauses), default=1.0)
        requests = [reading for role, reading in clauses if ROLE_WEIGHTS[role] == top]
        actions = frozenset(action for reading in requests for action in reading.actions)
        shares = dict.fromkeys(actions, 1.0)
        for role, reading in clauses:
            for term in reading.terms:
                shares[term] = max(shares.get(term, 0.0), ROLE_WEIGHTS[role] / top)
        words = {term for term in shares if not term.startswith((ACTION, BROADER))}
        if not self._is_about_the_field(words, unknown):
            shares = {}
        return Query(
            terms={
                term: share * self._weights[term]
                for term, share in sorted(shares.items())
                if term in self._weights
            },
            actions=actions,
            seeing_verb=_seeing_verb(requests),
        )

    def _is_about_the_field(self, words: set[str], unknown: int) -> bool:
        """Unknown words may be names ("uninstall Foo") or another subject ("order a pizza")."""
        anchors = len(words & self._anchors)
        return unknown <= 2 * anchors if anchors else 2 * unknown < len(words) or not unknown

    def _mended(self, text: str) -> tuple[list[str], int]:
        """The sentences in known words only, and how many words were dropped."""
        parts = [split_words(part) for part in _PUNCTUATION.split(self._vocabulary.name_values(text))]
        in_prose = sum(map(len, parts)) >= PROSE_WORDS
        sentences, unknown, room = [], 0, MAX_WORDS
        for words in parts:
            known = [[w] if self._speller.knows(w) else self._speller.mend(w, in_prose) for w in words[:room]]
            room -= len(known)
            unknown += known.count([])
            sentences.append(" ".join(chain.from_iterable(known)))
        return sentences, unknown

    def _clauses(self, sentence: str) -> Iterator[tuple[Role, list[str]]]:
        role: Role | None = None
        start = 0
        for cue in [*self._cue.finditer(sentence), None]:
            words = sentence[start : cue.start() if cue else None].split()
            if words:
                role = role or ("request" if self._is_request(words) else "context")
                yield role, words
            if cue:
                start = cue.end()
                if cue.lastgroup != "joint":
                    role = "request" if cue.lastgroup == "request" else "aside"
                elif role == "context":
                    role = None

    def _is_request(self, words: list[str]) -> bool:
        return words[0] in self._vocabulary.questions or self._vocabulary.opens_with_verb(words)


def _seeing_verb(requests: list[Reading]) -> str | None:
    for reading in requests:
        if SEE in reading.actions:
            return reading.verb or ""
        if _UNDOING.intersection(reading.actions):
            return None
    return None

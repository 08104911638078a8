"""Reads a query: which clause holds the request, what it asks for, and how much each term counts."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from corellium_mcp.search.corpus import Corpus
from corellium_mcp.search.spelling import Speller
from corellium_spec.discovery.vocabulary import ACTION, BROADER, SEE, Reading, split_words

MAX_WORDS = 80
_PUNCTUATION = re.compile(r"[,;?!\n]|[.:]\s|\s-+\s")
_UNDOING = {ACTION + "delete", ACTION + "restore"}

Role = Literal["request", "context", "aside"]
ROLE_WEIGHTS: Mapping[Role, float] = {"request": 1.0, "context": 0.6, "aside": 0.35}


@dataclass(frozen=True)
class Query:
    terms: Mapping[str, float]
    actions: frozenset[str]
    """What the request's verbs ask for."""
    seeing_verb: str | None
    """Set if the query asks to see something: its verb, or "" for a question."""
    familiarity: float
    """The share of its words that belong to the field."""
    has_topic: bool
    """Whether it names anything known, verbs aside."""


class QueryReader:
    def __init__(self, corpus: Corpus) -> None:
        self._weights = corpus.weights
        self._vocabulary = vocabulary = corpus.vocabulary
        self._speller = Speller(corpus)
        groups = {"request": vocabulary.requests, "aside": vocabulary.asides, "joint": vocabulary.joints}
        choices = (
            f"(?P<{name}>{'|'.join(sorted(cues, key=len, reverse=True))})" for name, cues in groups.items()
        )
        self._cue = re.compile(rf"\b(?:{'|'.join(choices)})\b")

    def read(self, text: str) -> Query:
        sentences, unknown, mended = self._mended(text)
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
        words = [term for term in shares if not term.startswith((ACTION, BROADER))]
        return Query(
            terms={
                term: share * self._weights[term]
                for term, share in sorted(shares.items())
                if term in self._weights
            },
            actions=actions,
            seeing_verb=_seeing_verb(requests),
            familiarity=max(len(words) - (mended / 2 if unknown else 0), 0) / max(len(words) + unknown, 1),
            has_topic=any(not self._vocabulary.is_verb(word) for word in words),
        )

    def _mended(self, text: str) -> tuple[list[str], int, int]:
        """The sentences in known words only, and how many words were dropped and mended."""
        sentences, unknown, mended, room = [], 0, 0, MAX_WORDS
        for part in _PUNCTUATION.split(text):
            known = []
            for word in split_words(part)[:room]:
                room -= 1
                if self._speller.knows(word):
                    known.append(word)
                elif guess := self._speller.mend(word):
                    known += guess
                    mended += 1
                else:
                    unknown += 1
            sentences.append(" ".join(known))
        return sentences, unknown, mended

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

"""API v3 is offered only where v1 has nothing like it, or to a query that asks for it."""

import re
from collections.abc import Sequence

from corellium_spec.discovery.documents import Document
from corellium_spec.model import Operation

_AS_A_WORD = re.compile(r"\b(api )?(v|version )3\b( api\b)?", re.IGNORECASE)


class Twins:
    def __init__(self, documents: Sequence[Document]) -> None:
        operations = {each.source.key: each for each in documents if isinstance(each.source, Operation)}
        self._newer = {
            each.operation.twin: each
            for each in operations.values()
            if each.operation and each.operation.twin in operations
        }
        self._hidden = set(self._newer.values())

    def older_only(self, documents: Sequence[Document]) -> list[Document]:
        return [document for document in documents if document not in self._hidden]

    def newer_only(self, documents: Sequence[Document]) -> list[Document]:
        """Each one's twin on v3. A wrapper, which stays on v1, stands for its main operation."""
        found = (
            each if each.operation.is_v3 else self._newer.get(each.operation.key)
            for each in documents
            if each.operation
        )
        return list(dict.fromkeys(filter(None, found)))


def without_v3(query: str) -> str | None:
    """The rest of a query that asks for v3."""
    rest, count = _AS_A_WORD.subn(" ", query)
    return rest if count else None

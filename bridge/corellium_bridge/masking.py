"""Keeps the token, and the credentials that the API returns, out of all that a script or a model sees."""

import base64
import functools
import re
from typing import Any
from urllib.parse import quote

import orjson

from corellium_bridge._retired_rules import SECRETS_BY_PATH as SECRETS_BY_PATH
from corellium_spec._traits import Traits
from corellium_spec.model import Operation

MASK = "[masked]"

SECRET_NAMES = (
    r"token|password|passphrase|secret|access_?code|(?:private|api|secret|auth)_?key|webhook|sentry_?url"
)
ALWAYS_SECRET = re.compile(rf"(?:{SECRET_NAMES}|^jwt|^authorization|quickConnectCommand)$", re.IGNORECASE)
# `info` is all that a device's socket asks of a client.
SOCKET_OWNERS = frozenset({"agent", "netmon", "netdump", "consoles"})
SOCKET_SECRETS = ("info", "hash")
UNREVIEWED_SECRETS = re.compile(r"(?:key|info|hash|payload|config|credentials?|url|command|codes|uri)$", re.I)
# For routes that have no review.
SEALED_PATHS = re.compile(r"vpn-?config|/vpn\b|quickConnect|/nodes/.*/console$|api-?token", re.IGNORECASE)
URL_SIGNATURE = re.compile(
    r"([?&][\w-]{0,40}(?:signature|sig|token|credential|accesskey)=)((?:[\w.~+/=-]|%[0-9a-f]{2})+)",
    re.IGNORECASE,
)
_URL = re.compile(r"(?:https?|wss?)://[^\s\"'<>]+", re.IGNORECASE)
# No shorter word is taken for a credential by its looks alone.
_SHORTEST = 16
# For JSON that cannot be parsed, or that is quoted inside other text.
FIELD_IN_TEXT = re.compile(
    rf'(\\*"\w{{0,40}}?(?:{SECRET_NAMES}|info|hash|key)\\*"\s*:\s*\\*")(?:[^"\\]|\\[^"])*', re.IGNORECASE
)
LONG_WORD = re.compile(r"[\w+-]{16,}")
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
MAX_REMEMBERED = 50_000


def is_credential(operation: Operation) -> bool:
    """Whether the whole reply is a credential, to be sealed."""
    if operation.traits is not None:
        return operation.traits.sealed
    return operation.method != "DELETE" and SEALED_PATHS.search(operation.path) is not None


class Masker:
    """One run's masker. It remembers the credentials it has hidden, and hides them in text too."""

    def __init__(self, token: str) -> None:
        self.needles = _spellings(token)
        self._seen: dict[str, frozenset[str]] = {}  # by their first characters

    def fields(self, value: Any, operation: Operation | None = None) -> Any:
        """Hide the credentials in a parsed reply, in place. The token is left to `raw`."""
        if isinstance(value, str):
            return self.reply_text(value)
        self._walk(value, operation.traits if operation else Traits(), False)
        return value

    def raw(self, data: bytes) -> bytes:
        for needle in self.needles:
            data = data.replace(needle, MASK.encode())
        return data

    def text(self, text: str) -> str:
        text = self.raw(text.encode("utf-8", "replace")).decode()
        return LONG_WORD.sub(self._without_secrets, text) if self._seen else text

    def reply_text(self, text: str) -> str:
        """Text where the API should have answered with JSON."""
        return FIELD_IN_TEXT.sub(rf"\1{MASK}", self.text(text))

    def value(self, value: Any) -> Any:
        """Known secrets hidden wherever they stand in a JSON value."""
        written = orjson.dumps(value).decode()
        return value if self.text(written) == written else self._strings(value)

    def remember(self, secret: Any) -> None:
        # A secret may be built from ids, and those must stay readable.
        words = LONG_WORD.findall(secret) if isinstance(secret, str) and "://" not in secret else []
        for word in words[:8]:
            if len(self._seen) < MAX_REMEMBERED and not UUID.fullmatch(word):
                self._seen[word[:_SHORTEST]] = self._seen.get(word[:_SHORTEST], frozenset()) | {word}

    def learn_from(self, copy: "Masker") -> None:
        """Take over the secrets that a copy of this masker has met."""
        if copy is not self:
            self._seen |= {start: self._seen.get(start, words) | words for start, words in copy._seen.items()}

    def _without_secrets(self, found: re.Match[str]) -> str:
        """A secret may follow any character: the letter of an escape, a colour code, a prefix."""
        word = found[0]
        starts = (word[at : at + _SHORTEST] for at in range(len(word) - _SHORTEST + 1))
        secrets = {
            secret for start in filter(self._seen.__contains__, starts) for secret in self._seen[start]
        }
        for secret in sorted(secrets, key=len, reverse=True):
            word = word.replace(secret, MASK)
        return word

    def _strings(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(name): self._strings(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._strings(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def _walk(self, node: Any, traits: Traits | None, in_socket: bool) -> None:
        """Without traits, the route is unreviewed."""
        if isinstance(node, list):
            for index, item in enumerate(node):
                if isinstance(item, str):
                    node[index] = _without_signatures(item)
                else:
                    self._walk(item, traits, in_socket)
        if not isinstance(node, dict):
            return
        for name, item in node.items():
            if not item or item is True:
                continue
            if (
                _is_secret(name, traits.secrets if traits else None, isinstance(item, dict))
                or (in_socket and name in SOCKET_SECRETS)
                # A device's key decrypts its disk. A project's keys are public, and have a kind.
                or (name == "key" and not ("kind" in node or "fingerprint" in node or "value" in node))
            ):
                self.remember(item)
                node[name] = MASK
            elif isinstance(item, str):
                if "?" in item and not (traits and name in traits.verbatim):
                    node[name] = _without_signatures(item)
            elif isinstance(item, dict | list):
                self._walk(item, traits, in_socket or name.lower() in SOCKET_OWNERS)


class TokenScanner:
    """Tells whether a stream holds the token, also across the seam of two chunks."""

    def __init__(self, needles: tuple[bytes, ...]) -> None:
        self.found = False
        self._needles = needles
        self._overlap = max(map(len, needles), default=1)
        self._tail = b""

    def feed(self, chunk: bytes) -> None:
        seam = self._tail + chunk[: self._overlap]
        self.found = self.found or any(needle in chunk or needle in seam for needle in self._needles)
        self._tail = (seam if len(chunk) < self._overlap else chunk)[-self._overlap :]


@functools.cache
def _spellings(token: str) -> tuple[bytes, ...]:
    plain = token.encode()
    forms = (
        plain,
        orjson.dumps(token)[1:-1],
        quote(token, safe="").encode(),
        base64.b64encode(plain).rstrip(b"="),
    )
    return tuple(form for form in dict.fromkeys(forms) if form)


@functools.lru_cache(maxsize=4096)
def _is_secret(name: str, reviewed: frozenset[str] | None, is_record: bool) -> bool:
    """A review's name stands for values. A record of that name is searched, not hidden whole."""
    if reviewed is None:
        return bool(ALWAYS_SECRET.search(name) or UNREVIEWED_SECRETS.search(name))
    return bool(ALWAYS_SECRET.search(name)) or (not is_record and name.rpartition(".")[2].lower() in reviewed)


def _without_signatures(text: str) -> str:
    """In a URL that is the whole text, any signature. In one that is quoted in other text, only a long one."""

    def in_url(url: re.Match[str]) -> str:
        shortest = 1 if url[0] == text else _SHORTEST
        return URL_SIGNATURE.sub(lambda pair: pair[1] + MASK if len(pair[2]) >= shortest else pair[0], url[0])

    return _URL.sub(in_url, text) if "?" in text else text

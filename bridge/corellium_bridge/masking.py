"""Keeps the token, and the credentials that the API returns, out of all that a script or a model sees."""

import base64
import functools
import re
from typing import Any
from urllib.parse import quote

import orjson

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
SECRETS_BY_PATH = (
    (
        re.compile(r"^/v1/(instances(/\{\w+\})?(/read-only)?|projects/\{\w+\}/instances)$"),
        r"(info|hash|\.key)$",
    ),
    (re.compile(r"/console$"), r"^url$"),
    (re.compile(r"/network/connections"), r"^config$"),
    (re.compile(r"/firmware-assets"), r"^payload$"),
)
SEALED_PATHS = re.compile(r"vpn-?config|/vpn\b|quickConnect|/nodes/.*/console$|api-?token", re.IGNORECASE)
URL_SIGNATURE = re.compile(
    r"([?&][\w-]*(?:signature|sig|token|credential|accesskey)=)[^&\s\"]+", re.IGNORECASE
)
# For JSON that cannot be parsed, or that is quoted inside other text.
FIELD_IN_TEXT = re.compile(
    rf'(\\*"\w{{0,40}}?(?:{SECRET_NAMES}|info|hash|key)\\*"\s*:\s*\\*")(?:[^"\\]|\\[^"])*', re.IGNORECASE
)
LONG_WORD = re.compile(r"[\w+-]{16,}")
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
MAX_REMEMBERED = 50_000


def is_credential(operation: Operation) -> bool:
    """Whether the whole reply is a credential, to be sealed."""
    return operation.method != "DELETE" and SEALED_PATHS.search(operation.path) is not None


class Masker:
    """One run's masker. It remembers the credentials it has hidden, and hides them in text too."""

    def __init__(self, token: str) -> None:
        self.needles = _spellings(token)
        self._seen: set[str] = set()

    def fields(self, value: Any, operation: Operation | None = None) -> Any:
        """Hide the credentials in a parsed reply, in place. The token is left to `raw`."""
        if isinstance(value, str):
            return self.reply_text(value)
        self._walk(value, _extra_names(operation.path, operation.reviewed) if operation else None, False)
        return value

    def raw(self, data: bytes) -> bytes:
        for needle in self.needles:
            data = data.replace(needle, MASK.encode())
        return data

    def text(self, text: str) -> str:
        text = self.raw(text.encode("utf-8", "replace")).decode()
        if self._seen:
            return LONG_WORD.sub(lambda word: MASK if word[0] in self._seen else word[0], text)
        return text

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
        if len(self._seen) < MAX_REMEMBERED:
            self._seen.update(word for word in words[:8] if not UUID.fullmatch(word))

    def learn_from(self, copy: "Masker") -> None:
        """Take over the secrets that a copy of this masker has met."""
        if copy is not self:
            self._seen |= copy._seen

    def _strings(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(name): self._strings(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._strings(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def _walk(self, node: Any, extra: re.Pattern[str] | None, in_socket: bool) -> None:
        if isinstance(node, list):
            for item in node:
                self._walk(item, extra, in_socket)
        if not isinstance(node, dict):
            return
        for name, item in node.items():
            if not item or item is True:
                continue
            if (
                _is_secret(name, extra)
                or (in_socket and name in SOCKET_SECRETS)
                # A device's key decrypts its disk. A project's keys are public, and have a kind.
                or (name == "key" and not ("kind" in node or "fingerprint" in node or "value" in node))
            ):
                self.remember(item)
                node[name] = MASK
            elif isinstance(item, str):
                if "?" in item:
                    node[name] = URL_SIGNATURE.sub(rf"\1{MASK}", item)
            elif isinstance(item, dict | list):
                self._walk(item, extra, in_socket or name.lower() in SOCKET_OWNERS)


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


@functools.lru_cache(maxsize=1024)
def _extra_names(path: str, reviewed: bool) -> re.Pattern[str] | None:
    if not reviewed:
        return UNREVIEWED_SECRETS
    return next((re.compile(names) for paths, names in SECRETS_BY_PATH if paths.search(path)), None)


@functools.lru_cache(maxsize=4096)
def _is_secret(name: str, extra: re.Pattern[str] | None) -> bool:
    return bool(ALWAYS_SECRET.search(name) or (extra and extra.search(name)))

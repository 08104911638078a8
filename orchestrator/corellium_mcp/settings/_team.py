"""The settings of the shared service, `serve --http`. A server on stdio reads them and uses none."""

import ipaddress
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from corellium_mcp.settings import paths, values
from corellium_mcp.settings.text import TextError, read_settings_file
from corellium_mcp.settings.values import BadValue

SHORTEST_KEY = 32


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class TeamSettings:
    public_url: str = ""
    """Scheme, host and port."""
    issuer: str | None = None
    """Exactly as the provider spells it."""
    audience: str | None = None
    groups_claim: str = "groups"
    subject_claim: str = "sub"
    scopes: tuple[str, ...] = ()
    client_id: str | None = None
    client_secret: str | None = field(default=None, repr=False)
    secret_key: str | None = field(default=None, repr=False)
    other_secret_key: str | None = field(default=None, repr=False)
    """Opens what it sealed, and seals nothing: the last key or the next, during a rotation."""
    access_file: Path | None = None
    database_url: str | None = field(default=None, repr=False)
    artifacts_url: str | None = None
    metrics_address: Address | None = None
    drain_seconds: int = 60

    @property
    def mcp_url(self) -> str:
        return f"{self.public_url}/mcp"

    @property
    def has_pages(self) -> bool:
        """With no issuer it is the demo, whose one person needs no sign-in."""
        return self.client_id is not None or self.issuer is None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def parse_address(text: str) -> Address:
    match = re.fullmatch(r"(?:\[([0-9a-fA-F:]+)\]|([\w.-]+)):([0-9]{1,5})", text.strip())
    if not match or int(match[3]) > 65535:
        raise BadValue("must be HOST:PORT, such as 127.0.0.1:8000, or 0.0.0.0:8000 for every interface.")
    return Address((match[1] or match[2]).lower(), int(match[3]))


def parse_public_url(text: str) -> str:
    if urlsplit(_secure(text)).path.rstrip("/") not in ("", "/mcp"):
        raise BadValue("must have no path but /mcp. The service needs a host name of its own.")
    return values.parse_origin(text)


def parse_issuer(text: str) -> str:
    """A final slash is part of it."""
    return _secure(text).removesuffix("/.well-known/openid-configuration")


def _secure(text: str) -> str:
    if not re.match(r"(?i)https?://", text):
        raise BadValue("needs a scheme, as in https://example.com.")
    origin = urlsplit(values.parse_origin(text))
    if origin.scheme == "http" and not is_loopback(origin.hostname or ""):
        raise BadValue("must be https://. Plain http is for loopback only.")
    return text


def parse_scopes(text: str) -> tuple[str, ...]:
    scopes = tuple(word for item in values.parse_list(text) for word in item.split())
    if not all(re.fullmatch(r"[!#-\[\]-~]+", scope) for scope in scopes):
        raise BadValue("must be scopes with spaces or commas between them, as in: profile groups")
    return scopes


def parse_secret_key(text: str) -> str:
    if len(text) < SHORTEST_KEY:
        raise BadValue(f"needs {SHORTEST_KEY} characters or more. Make one with: openssl rand -hex 32")
    return text


def parse_database_url(text: str) -> str:
    if not re.match(r"postgres(ql)?://", text):
        raise BadValue("must start with postgresql://. For SQLite in the state folder, remove it.")
    return text


def parse_artifacts_url(text: str) -> str:
    if not re.fullmatch(r"s3://[a-z0-9][a-z0-9.-]+(/[^?#@\s]*)?", text):
        raise BadValue(
            "must be s3://BUCKET or s3://BUCKET/PREFIX. An endpoint goes in AWS_ENDPOINT_URL, "
            "and a folder in CORELLIUM_ARTIFACTS_DIR."
        )
    return text.rstrip("/")


def read_secret_file(text: str, base: Path) -> str:
    path = paths.parse_path(text, base)
    try:
        secret = values.unquote(read_settings_file(path))
    except TextError as error:
        # Anything else may be the secret itself.
        place = path if text.startswith(("/", "~/", ".")) else "a file"
        raise BadValue(f"names {place}, which {error}") from None
    if not secret:
        raise BadValue(f"names {path}, which is empty.")
    return secret

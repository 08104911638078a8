"""Values as people type them. Each parser gives the clean value, or raises BadValue."""

import ipaddress
import json
import re
from collections.abc import Sequence
from typing import TypeVar
from urllib.parse import urlsplit

Choice = TypeVar("Choice", bound=str)

INVISIBLE = " \t\r\n\u00a0\u200b\u200e\u200f\u2060\ufeff"
QUOTE_PAIRS = ('""', "''", "``", "\u201c\u201d", "\u2018\u2019")
YES = ("1", "true", "yes", "y", "on")
NO = ("0", "false", "no", "n", "off")
DEFAULT_PORTS = {"https": 443, "http": 80}
HOST_NAME = re.compile(r"(?!-)[a-z0-9_-]{1,63}(\.(?!-)[a-z0-9_-]{1,63})*")
WHOLE_NUMBER = r"[0-9]{1,3}(?:[,_ ][0-9]{3}){1,5}|[0-9]{1,18}"
UNEXPANDED = re.compile(r"\$\{[^}]*\}|^\$[A-Za-z_]\w*(/|$)")
# Anything longer might be a token pasted into the wrong setting.
LONGEST_ECHO = 20


class BadValue(ValueError):
    """The message completes a sentence that begins with the setting's name."""


def unquote(text: str) -> str:
    text = text.strip(INVISIBLE)
    # The quotes of "one", "two" belong to its items.
    while len(text) >= 2 and text[0] + text[-1] in QUOTE_PAIRS and text[-1] not in text[1:-1]:
        text = text[1:-1].strip(INVISIBLE)
    return text


def check_intact(text: str) -> str:
    if UNEXPANDED.search(text):
        raise BadValue("holds a $VARIABLE that nothing expanded. Write the value itself.")
    if re.search("[\\x00-\\x08\\x0b-\\x1f\\ud800-\\udfff\\ufffd]", text):
        raise BadValue("holds a character that cannot be read. Type it again, and save files as UTF-8.")
    return text


def parse_switch(text: str) -> bool:
    if text.lower() not in YES + NO:
        raise _expected("true or false (or 1/0, yes/no, on/off)", text)
    return text.lower() in YES


def parse_choice(text: str, choices: Sequence[Choice]) -> Choice:
    for choice in choices:
        if text.lower() == choice:
            return choice
    raise _expected(f"{', '.join(choices[:-1])} or {choices[-1]}", text)


def parse_count(text: str, least: int = 1, most: int = 10**18) -> int:
    if re.fullmatch(WHOLE_NUMBER, text) and least <= (count := int(re.sub(r"\D", "", text))) <= most:
        return count
    bounds = f"from {least} to {most}" if most < 10**18 else f"of at least {least}"
    raise _expected(f"a whole number {bounds}", text)


def parse_bytes(text: str) -> int:
    """K, M, G and T are powers of 1024 however they are spelled, as in Docker."""
    match = re.fullmatch(rf"({WHOLE_NUMBER}|[0-9]{{1,9}}\.[0-9]{{1,2}}) ?(?:([kmgt])i?)?b?", text.lower())
    if match and (match[2] or "." not in match[1]):
        unit = 1024 ** ("kmgt".index(match[2]) + 1) if match[2] else 1
        if size := int(float(re.sub(r"[,_ ]", "", match[1])) * unit):
            return size
    raise _expected("a size above zero, such as 1048576, 512MiB or 2GiB", text)


def parse_seconds(text: str) -> int:
    units = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
    match = re.fullmatch(rf"({WHOLE_NUMBER}) ?([a-z]*)", text.lower())
    if match and match[2] in units and (count := int(re.sub(r"\D", "", match[1]))):
        return count * units[match[2]]
    raise _expected("a time above zero, such as 90s, 5m, 2h or 30d", text)


def parse_list(text: str) -> tuple[str, ...]:
    """Items between commas, or a JSON list for items that hold one."""
    if re.match(r'\[\s*["\]]', text):
        items = parse_json_list(text)
    else:
        items = [unquote(item) for item in re.split(r"[,\n]", text)]
    if not any(items):
        raise BadValue("lists nothing. Give items with commas between them, or remove the setting.")
    return tuple(filter(None, items))


def parse_json_list(text: str) -> list[str]:
    try:
        items = json.loads(text)
    except (ValueError, RecursionError):
        items = None
    if not isinstance(items, list) or not all(isinstance(item, str) and item for item in items):
        raise BadValue('starts like a JSON list but is not a list of strings. Write ["one", "two"].')
    return [check_intact(item) for item in items]


def parse_docker_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.:/@-]*", text):
        raise _expected("a name that Docker knows: letters, digits and _ . : / @ -", text)
    return text


def parse_token(text: str) -> str:
    """The message never quotes the text."""
    text = re.sub(r"(?i)^authorization\s*:\s*", "", unquote(text))
    text = unquote(re.sub(r"(?i)^bearer(\s+|:\s*|$)", "", unquote(text)))
    if not text:
        raise BadValue("holds no token. Create one on your Corellium profile page, under API.")
    if re.search(r"\s", text):
        raise BadValue("has a space or a line break inside the token. Paste the token alone, on one line.")
    if re.search(r"""[^!-~]|["'`<>]""", text):
        raise BadValue("has a stray quote, bracket or non-ASCII character in the token. Paste it again.")
    return text


def parse_origin(text: str) -> str:
    """Scheme, host and port of whatever was pasted. Plain http only when it is spelled out."""
    text = text.removeprefix("<").removesuffix(">")
    url = text if re.match(r"[A-Za-z][A-Za-z0-9+]*://", text) else f"https://{text.removeprefix('//')}"
    scheme, host, port = _split_address(url)
    return f"{scheme}://{host}" + (f":{port}" if port not in (None, DEFAULT_PORTS[scheme]) else "")


def parse_service_url(text: str) -> str:
    if not re.match(r"(?i)https?://", text):
        raise BadValue("needs a scheme, as in http://127.0.0.1:7700.")
    return parse_origin(text) + urlsplit(text).path.rstrip("/")


def parse_download_hosts(text: str) -> tuple[str, ...]:
    if text.lower() == "none":
        return ()
    return tuple(_parse_download_host(word) for item in parse_list(text) for word in item.split())


def _parse_download_host(text: str) -> str:
    address = re.sub(r"(?i)^https?://", "", text).rstrip("/")
    if "/" in address:
        raise BadValue("takes hosts, not paths: all of a host is allowed. Write host, host:port or *.domain.")
    wildcard = "*." if address.startswith("*.") else ""
    if "*" in address.removeprefix(wildcard):
        raise BadValue("allows a * only before a domain, as in *.example.com.")
    _, host, port = _split_address(f"https://{address.removeprefix(wildcard)}")
    return wildcard + host + (f":{port}" if port else "")


def _split_address(url: str) -> tuple[str, str, int | None]:
    advice = "Write it like example.com or https://example.com:8443."
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise BadValue(f"has a bad port or address. {advice}") from None
    if parts.scheme not in DEFAULT_PORTS:
        raise BadValue(f"must use https:// or http://. {advice}")
    if "@" in parts.netloc:
        raise BadValue(f"must not hold a user name or password. {advice}")
    host = _clean_host(parts.hostname or "")
    # "https:/host" and "https//host" would otherwise name a host called https.
    if host is None or host in DEFAULT_PORTS or port == 0 or re.search(r"[\t\r\n]", url):
        raise BadValue(f"is not a host name or address. {advice}")
    if re.search(r"[a-z0-9]{32}$", host):
        raise BadValue(f"looks like a token, not an address. {advice}")
    return parts.scheme, host, port


def _clean_host(host: str) -> str | None:
    try:
        if ":" in host:
            return f"[{ipaddress.IPv6Address(host)}]"
        if re.fullmatch(r"[0-9.]+", host):
            return str(ipaddress.IPv4Address(host))
        name = host.removesuffix(".").encode("idna").decode()
    except ValueError:
        return None
    return name if HOST_NAME.fullmatch(name) else None


def _expected(what: str, text: str) -> BadValue:
    return BadValue(f"must be {what}" + (f", not {text!r}." if len(text) <= LONGEST_ECHO else "."))

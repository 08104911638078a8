"""Our own log lines hold no secret. Libraries' lines and exceptions' messages may, so all pass through here."""

import os
import re
from urllib.parse import unquote

from corellium_bridge.masking import MASK
from corellium_mcp.settings.model import Settings

# A shorter one would blank out ordinary words.
_SHORTEST = 8
_VARIABLES = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "PGPASSWORD")
_DATABASE_PASSWORD = re.compile(r"://[^:/@]*:([^@]*)@|[?&]password=([^&]*)")
# Each keeps its first group.
_SHAPES = [
    re.compile(shape)
    for shape in (
        r"(://)[^\s/@]+(?=@)",
        r"(\?)[\w.%\[\]-]+=[^\s\"']*",
        r"(/uploads/)(?!\{secret\})[^\s\"']+",
        r"(?i)(\b(?:bearer|basic) )[^\s\"']{16,}",
        r"(?i)(\bcookie[\"']?[:,=] ?).+",
        r"()(?<![\w-])eyJ[\w-]+\.[\w.-]+",
        r"(input_value=).*(?=, input_type=)",  # pydantic quotes what it refuses, which may be a script.
    )
]


class Scrubber:
    def __init__(self, settings: Settings) -> None:
        team = settings.team
        passwords = ["".join(found) for found in _DATABASE_PASSWORD.findall(team.database_url or "")]
        known = {
            team.client_secret,
            team.secret_key,
            team.other_secret_key,
            settings.search.meili_key,
            *passwords,
            *map(unquote, passwords),
            *map(os.environ.get, _VARIABLES),
        }
        self._known = sorted(
            (text for text in known if text and len(text) >= _SHORTEST), key=len, reverse=True
        )

    def __call__(self, text: str) -> str:
        for secret in self._known:
            text = text.replace(secret, MASK)
        for shape in _SHAPES:
            text = shape.sub(rf"\1{MASK}", text)
        return text

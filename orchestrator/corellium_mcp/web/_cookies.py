"""The pages' cookies, and the sealing of what they stand for."""

import base64
from typing import Any

import orjson
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from starlette.requests import Request
from starlette.responses import Response

from corellium_mcp.accounts._tokens import keys_for
from corellium_mcp.settings._team import TeamSettings


class Cookie:
    """Under https, its prefix keeps a neighbouring host from planting one."""

    def __init__(self, team: TeamSettings, name: str) -> None:
        self._is_secure = team.public_url.startswith("https://")
        self._name = f"{'__Host-' if self._is_secure else ''}corellium-{name}"

    def read(self, request: Request) -> str:
        return request.cookies.get(self._name, "")

    def set(self, response: Response, value: str, seconds: int) -> None:
        # Strict would hold it back on the way from the provider, and from a link in a chat.
        response.set_cookie(self._name, value, seconds, secure=self._is_secure, httponly=True, samesite="lax")

    def clear(self, response: Response) -> None:
        self.set(response, "", 0)


class Seal:
    """Encrypts a value that must come back unchanged within `seconds`, to any replica."""

    def __init__(self, team: TeamSettings, purpose: str, seconds: int) -> None:
        keys = keys_for(f"{purpose} {team.public_url} {team.issuer}", team)
        self._cipher = MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in keys])
        self._seconds = seconds

    def close(self, value: object) -> bytes:
        return self._cipher.encrypt(orjson.dumps(value))

    def open(self, sealed: bytes) -> Any:
        """None if it is too old, or not ours."""
        try:
            return orjson.loads(self._cipher.decrypt(sealed, self._seconds))
        except InvalidToken:
            return None

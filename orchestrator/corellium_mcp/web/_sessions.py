"""Who is signed in. The database holds it, so that every replica knows, and signing out ends it."""

import hashlib
import hmac
import secrets
import time
from dataclasses import dataclass
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from corellium_mcp.database._base import Connection, Database
from corellium_mcp.settings._team import TeamSettings
from corellium_mcp.web._cookies import Cookie, Seal

SESSION_SECONDS = 3600


@dataclass(frozen=True)
class Session:
    claims: dict[str, Any]
    csrf: str


class Sessions:
    """Reading the table gives no cookie, and writing it makes no session. Its calls raise DatabaseError."""

    def __init__(self, database: Database, team: TeamSettings) -> None:
        self._database = database
        self._cookie = Cookie(team, "session")
        self._seal = Seal(team, "sessions", SESSION_SECONDS)

    async def begin(self, request: Request, response: Response, claims: dict[str, Any]) -> None:
        """In place of any that this browser had."""
        secret, earlier, now = secrets.token_urlsafe(), _id(self._cookie.read(request)), time.time()
        row = (_id(secret), self._seal.close({"id": _id(secret), "claims": claims}), now)

        def replace(db: Connection) -> None:
            db.execute("DELETE FROM sessions WHERE id = ? OR started < ?", (earlier, now - SESSION_SECONDS))
            db.execute("INSERT INTO sessions VALUES (?, ?, ?)", row)

        await self._database.write(replace)
        self._cookie.set(response, secret, SESSION_SECONDS)

    async def find(self, request: Request) -> Session | None:
        if not (secret := self._cookie.read(request)):
            return None
        query = "SELECT sealed FROM sessions WHERE id = ?"
        row = await self._database.read(lambda db: db.execute(query, (_id(secret),)).fetchone())
        if (kept := row and self._seal.open(row[0])) is None or kept["id"] != _id(secret):
            return None
        return Session(kept["claims"], hmac.digest(secret.encode(), b"csrf", "sha256").hex())

    async def end(self, request: Request, response: Response) -> None:
        query, ended = "DELETE FROM sessions WHERE id = ?", _id(self._cookie.read(request))
        await self._database.write(lambda db: db.execute(query, (ended,)).rowcount)
        self._cookie.clear(response)


def _id(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()

"""Each person's own Corellium token, encrypted in the database."""

import hmac
import os
import time
from collections.abc import Sequence

import orjson
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from corellium_mcp.database._base import Connection, Database
from corellium_mcp.settings._team import TeamSettings

_VERSION = b"\x01"
_NONCE_BYTES = 12


def keys_for(purpose: str, team: TeamSettings) -> list[bytes]:
    """32 bytes from each secret key, the current one first. No two purposes share a key."""
    secrets = filter(None, (team.secret_key, team.other_secret_key))
    return [hmac.digest(secret.encode(), f"corellium-mcp {purpose}".encode(), "sha256") for secret in secrets]


class Tokens:
    """A row opens only for the person and the tenant that it was made for. Its calls raise DatabaseError."""

    def __init__(self, database: Database, team: TeamSettings, tenant: str) -> None:
        self._database = database
        self._ciphers = [AESGCM(key) for key in keys_for("tokens", team)]
        self._tenant = tenant

    async def put(self, person: str, token: str) -> None:
        query = (
            "INSERT INTO tokens VALUES (?, ?, ?) "
            "ON CONFLICT (person) DO UPDATE SET sealed = excluded.sealed, entered = excluded.entered"
        )
        row = (person, self._seal(person, token), time.time())
        await self._database.write(lambda db: db.execute(query, row).rowcount)

    async def get(self, person: str) -> str | None:
        """None also for one that was stored under another key, or for another tenant."""
        row = await self._row(person)
        return self._open(person, row[0], self._ciphers) if row else None

    async def entered(self, person: str) -> float | None:
        """When, if they have one that can be used."""
        row = await self._row(person)
        return row[1] if row and self._open(person, row[0], self._ciphers) else None

    async def remove(self, person: str) -> None:
        await self._database.write(
            lambda db: db.execute("DELETE FROM tokens WHERE person = ?", (person,)).rowcount
        )

    async def census(self, *, reseal: bool = False) -> tuple[int, int, int]:
        """How many open under the current key, only under the other, and under none.

        With `reseal`, the second kind are put under the current key.
        """

        def count(db: Connection) -> tuple[int, int, int]:
            current = other = neither = 0
            for person, sealed in db.execute("SELECT person, sealed FROM tokens").fetchall():
                if self._open(person, sealed, self._ciphers[:1]):
                    current += 1
                elif token := self._open(person, sealed, self._ciphers[1:]):
                    other += 1
                    if reseal:
                        query = "UPDATE tokens SET sealed = ? WHERE person = ? AND sealed = ?"
                        db.execute(query, (self._seal(person, token), person, sealed))
                else:
                    neither += 1
            return current, other, neither

        return await (self._database.write(count) if reseal else self._database.read(count))

    async def _row(self, person: str) -> tuple[bytes, float] | None:
        query = "SELECT sealed, entered FROM tokens WHERE person = ?"
        row = await self._database.read(lambda db: db.execute(query, (person,)).fetchone())
        return (row[0], row[1]) if row else None

    def _seal(self, person: str, token: str) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return _VERSION + nonce + self._ciphers[0].encrypt(nonce, token.encode(), self._context(person))

    def _open(self, person: str, sealed: bytes, ciphers: Sequence[AESGCM]) -> str | None:
        body = sealed.removeprefix(_VERSION)
        for cipher in ciphers:
            try:
                return cipher.decrypt(
                    body[:_NONCE_BYTES], body[_NONCE_BYTES:], self._context(person)
                ).decode()
            except (InvalidTag, ValueError):
                continue
        return None

    def _context(self, person: str) -> bytes:
        return orjson.dumps([self._tenant, person])

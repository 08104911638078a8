"""From a provider's verified claims to a person."""

import hashlib
import logging
from collections.abc import Mapping
from typing import Any

import orjson

from corellium_bridge.config import Ceiling
from corellium_mcp.accounts._access_file import read_groups
from corellium_mcp.accounts._person import Group, Person
from corellium_mcp.settings._team import TeamSettings
from corellium_mcp.settings.values import BadValue

logger = logging.getLogger(__name__)

_NAME_CLAIMS = ("email", "preferred_username", "upn", "name")
_LONGEST_NAME = 256


class NotAdmitted(Exception):
    """They are who they say, and may not come in. The message is for them."""


class People:
    """The access file is read again when it changes. While it is wrong, nobody comes in."""

    def __init__(self, team: TeamSettings, server: Ceiling) -> None:
        """Raises BadValue, whose message follows the file's name."""
        self._team = team
        self._server = server
        self._seen = self._state()
        self.groups = read_groups(team.access_file, server) if team.access_file else []
        self.problem: str | None = None

    @property
    def demo_person(self) -> Person:
        """The only one, where there is no issuer."""
        return Person(person_id("", "demo"), "demo", "demo", "demo", Group("demo", self._server))

    def admit(self, claims: Mapping[str, Any], client: str) -> Person:
        """Raises NotAdmitted."""
        team = self._team
        if not isinstance(subject := claims.get(team.subject_claim), str) or not subject:
            raise NotAdmitted(
                f"The sign-in has no `{team.subject_claim}` claim. The operator must check "
                "CORELLIUM_OIDC_SUBJECT_CLAIM."
            )
        name = next((claims[claim] for claim in _NAME_CLAIMS if claims.get(claim)), subject)
        return Person(
            person_id(str(team.issuer), subject),
            subject,
            str(name)[:_LONGEST_NAME],
            client[:_LONGEST_NAME],
            self._group_of(claims),
        )

    def refresh(self) -> None:
        if self._team.access_file and ((state := self._state()) != self._seen or self.problem):
            self._seen = state
            try:
                self.groups, self.problem = read_groups(self._team.access_file, self._server), None
            except BadValue as error:
                if self.problem != (problem := f"{self._team.access_file} {error}"):
                    logger.error("Nobody is let in, because %s", problem)
                self.problem = problem

    def _group_of(self, claims: Mapping[str, Any]) -> Group:
        self.refresh()
        if self.problem:
            raise NotAdmitted(
                "The access file has a mistake. The operator must mend it: see the server's log."
            )
        if (held := _claim(claims, self._team.groups_claim)) is None:
            raise NotAdmitted(
                f"The sign-in has no `{self._team.groups_claim}` claim, so it names no group. The operator must "
                "have the provider send one, or set CORELLIUM_OIDC_GROUPS_CLAIM."
            )
        for group in self.groups:
            if group.name in (held if isinstance(held, list) else [held]):
                return group
        raise NotAdmitted("None of your groups has access to this service. Ask its operator.")

    def _state(self) -> tuple[int, ...] | None:
        try:
            found = self._team.access_file.stat() if self._team.access_file else None
        except OSError:
            return None
        return found and (found.st_ino, found.st_size, found.st_mtime_ns)


def person_id(issuer: str, subject: str) -> str:
    return hashlib.sha256(orjson.dumps(["person", issuer, subject])).hexdigest()


def _claim(claims: Any, name: str) -> Any:
    """By its whole name, which may be a URL, or else as a path such as `realm_access.roles`."""
    if not isinstance(claims, Mapping):
        return None
    outer, dot, inner = name.partition(".")
    return claims[name] if name in claims else _claim(claims.get(outer), inner) if dot else None

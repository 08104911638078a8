"""Somebody who has signed in, and what the access file lets them do."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from corellium_bridge.config import Ceiling

Approvals = Literal["client", "page"]


@dataclass(frozen=True)
class Group:
    name: str
    ceiling: Ceiling
    """Already within the server's own."""
    token_file: Path | None = None
    """A token that the group shares. Without one, each person enters their own."""
    approvals: Approvals = "client"
    """With `page`, no MCP client's word counts as the person's."""


@dataclass(frozen=True)
class Person:
    id: str
    """Owns their runs, artifacts and token: a hash of the issuer and the subject."""
    subject: str
    name: str
    """For people to read. It may change, and need not be unique."""
    client: str
    """The OAuth client through which they came."""
    group: Group

    @property
    def names(self) -> dict[str, str]:
        """For audit records and logs."""
        return {"person": self.subject, "name": self.name, "client": self.client, "group": self.group.name}

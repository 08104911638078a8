"""The narrow seam between a run and the place where its script executes."""

from typing import TYPE_CHECKING, Protocol

from corellium_mcp.settings.model import Level

if TYPE_CHECKING:
    from corellium_bridge.analysis._parsers import StartParser
    from corellium_bridge.channel._channel import MessageChannel


class SandboxUnavailable(Exception):
    """No sandbox could start. An error for the operator: the message names the cause and the fix."""


class Guest(Protocol):
    """One started runner, good for one run."""

    @property
    def level(self) -> Level: ...

    @property
    def channel(self) -> "MessageChannel": ...

    def watch_limits(self) -> None:
        """Begin to meter the runner, and end it if it passes a limit. Idempotent.

        The pool calls this as it hands a guest out, so that waiting guests cost nothing.
        """

    async def explain_exit(self) -> str:
        """Why the runner went away unasked, naming the limit if it passed one. Never raises."""

    async def destroy(self) -> None:
        """Close the channel and remove every trace. Idempotent, and never raises."""


def _parser_of(guest: Guest) -> "StartParser | None":
    """How to start a parser inside it, if it can hold one. Not part of `Guest`, which users' own levels implement."""
    return getattr(guest, "start_parser", None)


def _is_relayed(guest: Guest) -> bool:
    return getattr(guest, "_relay", None) is not None


def _may_be_gone(guest: Guest) -> bool:
    """Whether a waiting guest is unfit for a run, which is never sent twice."""
    return guest.channel.closed.is_set() or getattr(guest, "_is_doubtful", False)


class Sandbox(Protocol):
    async def start(self) -> Guest:
        """A guest whose runner has connected and is ready. Cancelling leaves nothing behind.

        Raises SandboxUnavailable. A later call tries again.
        """

    async def aclose(self) -> None:
        """Destroy what is left, and release the engine."""

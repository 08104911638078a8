"""Whether a call may go: a pure function of the call, the run's grant and the operator's ceiling."""

from dataclasses import dataclass
from typing import Literal

from corellium_bridge.calls._resolve import Call
from corellium_bridge.config import Ceiling
from corellium_spec.model import Effect

SETS_STATE = frozenset({"PATCH /v1/instances/{instanceId}", "PUT /v1/instances/{instanceId}/state"})
ROUTINE_STATES = ("on", "off", "paused", "booting", "rebooting")
CREATES_IMAGE = "POST /v1/images"
DELETES_FILE = "DELETE /v1/instances/{instanceId}/agent/v1/file/device/{filePath}"


@dataclass(frozen=True)
class Grant:
    run_id: str
    script: str
    allow_destructive: bool = False
    """Under DESTRUCTIVE=confirm, true only once a person has agreed."""
    dry_run: bool = False


@dataclass(frozen=True)
class Circumstances:
    """What the call alone does not tell."""

    replaces_image: bool = False
    own_temp_file: bool = False


@dataclass(frozen=True)
class Verdict:
    action: Literal["allow", "deny", "plan"]
    effect: Effect
    reason: str = ""


def judge(call: Call, facts: Circumstances, grant: Grant, ceiling: Ceiling) -> Verdict:
    effect, why = _effect(call, facts)
    if effect is Effect.READ:
        return Verdict("allow", effect)
    what = f"{call.operation.key} {why}"
    if bound := _bound_passed(effect, ceiling):
        return Verdict("deny", effect, f"{what}, and the operator has set {bound}. No argument lifts that.")
    if grant.dry_run:
        return Verdict("plan", effect, "Needs allow_destructive." if effect.gated else "")
    if effect.gated and not grant.allow_destructive:
        return Verdict(
            "deny", effect, f"{what}. If the user asked for this, run with allow_destructive: true."
        )
    return Verdict("allow", effect)


def _bound_passed(effect: Effect, ceiling: Ceiling) -> str | None:
    if ceiling.read_only:
        return "CORELLIUM_READ_ONLY"
    if effect is Effect.EXEC and not ceiling.device_exec:
        return "CORELLIUM_DEVICE_EXEC=0"
    if effect.gated and ceiling.destructive not in ("flag", "confirm"):
        return "CORELLIUM_DESTRUCTIVE=never"
    return None


def _effect(call: Call, facts: Circumstances) -> tuple[Effect, str]:
    """The operation's reviewed effect, unless the arguments change it, and the words for it."""
    operation = call.operation
    if operation.key in SETS_STATE:
        for name, value in call.arguments():
            if name == "state" and value not in ROUTINE_STATES:
                return Effect.DESTRUCTIVE, f"is destructive with any state but {', '.join(ROUTINE_STATES)}"
        for name, _ in call.arguments():
            if name in ("proxy", "project", "exposeport", "readonly"):
                return Effect.ADMIN, f"changes access when it sets `{name}`"
    if operation.key == CREATES_IMAGE and any(name == "fullpath" for name, _ in call.arguments()):
        return Effect.ADMIN, "reads a file of the tenant's server when it sets `fullPath`"
    if facts.replaces_image:
        return Effect.DESTRUCTIVE, "is destructive when it replaces an image"
    if operation.key == DELETES_FILE and facts.own_temp_file:
        return Effect.WRITE, "is a write"
    if not operation.reviewed and operation.effect.gated:
        return operation.effect, "is unreviewed, so it counts as destructive"
    return operation.effect, {
        Effect.READ: "is a read",
        Effect.WRITE: "is a write",
        Effect.EXEC: "runs code on a device",
        Effect.DESTRUCTIVE: "is destructive",
        Effect.ADMIN: "changes access or the whole tenant",
    }[operation.effect]


Facts = Circumstances  # its released name

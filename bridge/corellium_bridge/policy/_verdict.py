"""Whether a call may go: a pure function of the call, the run's grant and the operator's ceiling."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from corellium_bridge.calls._resolve import Call
from corellium_bridge.calls._routes import never_sent
from corellium_bridge.config import Ceiling
from corellium_spec._traits import Traits
from corellium_spec.model import Effect

_WORDS = {
    Effect.WRITE: "is a write",
    Effect.EXEC: "runs code on a device",
    Effect.DESTRUCTIVE: "is destructive",
    Effect.ADMIN: "changes access or the whole tenant",
}
_CIRCUMSTANCES = {
    "displaces an image": "replaces an image, or pushes out a project's oldest",
    "fills another's image": "replaces an image that this run did not create",
}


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
    displaced: str = ""
    """In the tenant's words, the image that an upload would delete."""


@dataclass(frozen=True)
class Verdict:
    action: Literal["allow", "deny", "plan", "ask"]
    effect: Effect
    """The gravest that the call has."""
    reason: str = ""
    runs_code: bool = False
    acts: tuple[str, ...] = ()
    """For each reason that it is gated, the review's words for it, which may be empty."""


@dataclass(frozen=True)
class _Finding:
    effect: Effect
    why: str
    act: str = ""


def judge(call: Call, facts: Circumstances, grant: Grant, ceiling: Ceiling) -> Verdict:
    key, findings = call.operation.key, list(_findings(call, facts))
    if call.operation.never_sent:
        return Verdict("deny", call.operation.effect, never_sent(call.operation).message)
    if not findings:
        return Verdict("allow", Effect.READ)
    gravest = max(findings, key=lambda finding: list(Effect).index(finding.effect))
    allowed = Verdict(
        "allow",
        gravest.effect,
        runs_code=any(finding.effect is Effect.EXEC for finding in findings),
        acts=tuple(dict.fromkeys(finding.act for finding in findings if finding.effect.gated)),
    )
    for finding in (gravest, *findings):
        if bound := _bound_passed(finding.effect, ceiling):
            reason = f"{key} {finding.why}, and the operator has set {bound}. No argument lifts that."
            return replace(allowed, action="deny", reason=reason)
    if grant.dry_run:
        return replace(allowed, action="plan", reason="Needs allow_destructive." if allowed.acts else "")
    if allowed.acts and not grant.allow_destructive:
        reason = f"{key} {gravest.why}. If the user asked for this, run with allow_destructive: true."
        return replace(allowed, action="deny", reason=reason)
    return replace(allowed, action="ask") if allowed.acts and ceiling.destructive == "ask" else allowed


def _bound_passed(effect: Effect, ceiling: Ceiling) -> str | None:
    if ceiling.read_only:
        return "CORELLIUM_READ_ONLY"
    if effect is Effect.EXEC and not ceiling.device_exec:
        return "CORELLIUM_DEVICE_EXEC=0"
    if effect.gated and ceiling.destructive not in ("flag", "ask", "confirm"):
        return "CORELLIUM_DESTRUCTIVE=never"
    return None


def _findings(call: Call, facts: Circumstances) -> Iterator[_Finding]:
    """Each effect that the call has beyond reading. One never hides another from the ceiling."""
    operation = call.operation
    traits = operation.traits or Traits()
    if not operation.reviewed and operation.effect is not Effect.READ:
        yield _Finding(Effect.DESTRUCTIVE, "is unreviewed, so it counts as destructive")
        yield _Finding(Effect.EXEC, "is unreviewed, so it counts as running code on a device")
    elif traits.spares and facts.own_temp_file:
        yield _Finding(Effect.WRITE, _WORDS[Effect.WRITE])
    elif operation.effect is not Effect.READ:
        yield _Finding(operation.effect, _WORDS[operation.effect], traits.act)
    arguments = list(call.arguments()) if traits.raises else []
    for rule in traits.raises:
        effect = Effect(rule.to)
        if rule.when and facts.replaces_image:
            yield _Finding(effect, f"{_WORDS[effect]} when it {_CIRCUMSTANCES[rule.when]}", rule.act)
        for name, value in arguments:
            if name == rule.argument and ("" if value is None else value) not in rule.unless:
                harmless = ", ".join(filter(None, rule.unless))
                how = f"with any `{name}` but {harmless}" if harmless else f"when it sets `{name}`"
                yield _Finding(effect, f"{_WORDS[effect]} {how}", rule.act)


Facts = Circumstances  # its released name

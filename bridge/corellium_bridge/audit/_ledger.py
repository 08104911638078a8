"""The host's record of one run. Each call is entered once, and feeds both the reply and the audit log."""

import asyncio
import hashlib
import logging
import time
from dataclasses import dataclass, field
from typing import Any

from corellium_bridge.audit._log import AuditLog
from corellium_bridge.calls._resolve import Call
from corellium_bridge.errors import CallError, NeverSent
from corellium_bridge.masking import Masker
from corellium_bridge.policy import Grant, Verdict
from corellium_bridge.trim import fit
from corellium_spec.model import Effect

logger = logging.getLogger(__name__)

UNKNOWN = "unknown"
PLANNED_BODY_TOKENS = 150
COMMAND_TOKENS = 4000
ASSESSMENTS = "/v1/services/matrix/{instanceId}/assessments"
# What an `enable` leaves running, and how a later script ends it.
CAPTURES = {
    "sslsplit": ("network monitor", "disableSslsplit()"),
    "netdump": ("netdump", "stopNetdump()"),
    "strace": ("CoreTrace", "disableCoreTrace()"),
    "btrace": ("HyperTrace", "hyperTrace()"),
}


@dataclass
class CallRecord:
    """One bridge call."""

    operation: str
    path: str | None = None
    effect: str | None = None
    verdict: str = "allow"
    reason: str = ""
    status: int | None = None
    bytes: int = 0
    created: str | None = None
    number: int = 0
    change: dict[str, Any] | None = None
    started: float = field(default_factory=time.perf_counter)


class Ledger:
    def __init__(self, audit: AuditLog, grant: Grant, masker: Masker) -> None:
        self.changes: list[dict[str, Any]] = []
        self.planned: list[dict[str, Any]] = []
        self._blocked: dict[tuple[str, str], dict[str, Any]] = {}
        self._running: dict[tuple[str, str], dict[str, str]] = {}
        self._audit = audit
        self._grant = grant
        self._masker = masker
        self._script_sha256 = hashlib.sha256(grant.script.encode("utf-8", "replace")).hexdigest()
        self._script_recorded = False
        self._warned = False

    @property
    def blocked(self) -> list[dict[str, Any]]:
        return list(self._blocked.values())

    @property
    def left_running(self) -> list[dict[str, str]]:
        return list(self._running.values())

    def begin(self) -> None:
        self._record_if_possible(None, {})

    def plan(self, call: Call, verdict: Verdict) -> None:
        step = {"method": call.operation.method, "path": call.path, "effect": verdict.effect.value}
        body = None if call.body is None else fit(self._masker.value(call.body), PLANNED_BODY_TOKENS)[0]
        self.planned.append(
            step | {name: value for name, value in (("body", body), ("note", verdict.reason)) if value}
        )

    async def announce(self, call: Call, entry: CallRecord) -> None:
        """Put a write on the disk before it is sent. Raises CallError."""
        try:
            self._record("intent", _described(entry) | self._command(call, entry))
            await asyncio.to_thread(self._audit.sync)
        except OSError as error:
            raise CallError(
                f"The write was not sent, because the audit log {self._audit.path} cannot be written: "
                f"{error.strerror}. Free some space, or set CORELLIUM_AUDIT_LOG to another file.",
                kind="refused",
            ) from None

    def sending(self, call: Call, entry: CallRecord) -> None:
        entry.change = {"method": call.operation.method, "path": call.path, "status": UNKNOWN}
        self.changes.append(entry.change)

    def answered(self, call: Call, entry: CallRecord, answer: Any) -> None:
        identifier = (answer.get("id") or answer.get("identifier")) if isinstance(answer, dict) else None
        if isinstance(identifier, str | int) and str(identifier) not in call.params.values():
            entry.created = self._masker.text(str(identifier))[:200]
        self._track_running(call, entry.created)

    def failed(self, entry: CallRecord, error: CallError) -> None:
        entry.reason, entry.status = error.message, error.status or entry.status
        if entry.change is not None and error.kind == "tenant":
            entry.change["status"] = "failed"  # A device's socket says no without a status.
        if isinstance(error, NeverSent) and entry.change is not None:
            self.changes[:] = [change for change in self.changes if change is not entry.change]
        entry.verdict = {"refused": "deny", "invalid": "invalid", "limit": "limit"}.get(
            error.kind, entry.verdict
        )
        if error.kind in ("refused", "limit") and entry.change is None:
            refusal = {"operation": entry.operation, "path": entry.path, "reason": error.message}
            known = self._blocked.setdefault((entry.path or entry.operation, error.message), refusal)
            if known is not refusal:
                known["times"] = known.get("times", 1) + 1

    def close(self, entry: CallRecord) -> None:
        if entry.change is not None:
            entry.change["status"] = entry.status or entry.change["status"]
            if entry.created:
                entry.change["id"] = entry.created
        outcome = {
            "reason": entry.reason[:1000],
            "status": entry.status,
            "bytes": entry.bytes,
            "duration_ms": round((time.perf_counter() - entry.started) * 1000, 2),
            **({"created": entry.created} if entry.created else {}),
        }
        self._record_if_possible("call", _described(entry) | outcome)

    def _command(self, call: Call, entry: CallRecord) -> dict[str, Any]:
        """What ran on a device. Other bodies stay out of the log, since they may hold passwords."""
        if entry.effect != Effect.EXEC:
            return {}
        return {"body": fit(self._masker.value(call.body), COMMAND_TOKENS)[0]}

    def _track_running(self, call: Call, created: str | None) -> None:
        instance = call.params.get("instanceId", "")
        device = f"corellium.instance({instance!r})"
        *_, feature, verb = call.operation.path.split("/")
        if feature in CAPTURES and verb == "enable":
            what, stop = CAPTURES[feature]
            self._running[instance, feature] = {
                "what": what,
                "instance": instance,
                "stop": f"{device}.{stop}",
            }
        elif feature in CAPTURES and verb == "disable":
            self._running.pop((instance, feature), None)
        elif call.operation.path.startswith(ASSESSMENTS):
            if verb == "test" or call.operation.method == "DELETE":
                self._running.pop((instance, "matrix"), None)
            elif verb in ("assessments", "start", "stop"):
                what = f"MATRIX assessment {created or call.params.get('assessmentId')}"
                finish = f"{device}.matrix({{bundleId}}) finishes it"
                self._running[instance, "matrix"] = {"what": what, "instance": instance, "stop": finish}
        elif call.operation.key == "DELETE /v1/instances/{instanceId}":
            self._running = {key: item for key, item in self._running.items() if key[0] != instance}

    def _record_if_possible(self, event: str | None, fields: dict[str, Any]) -> None:
        try:
            self._record(event, fields)
        except OSError as error:
            if not self._warned:
                self._warned = True
                logger.warning("Cannot write %s: %s. Writes are refused.", self._audit.path, error.strerror)

    def _record(self, event: str | None, fields: dict[str, Any]) -> None:
        run = {"run": self._grant.run_id, "script_sha256": self._script_sha256}
        if not self._script_recorded:
            flags = {"allow_destructive": self._grant.allow_destructive, "dry_run": self._grant.dry_run}
            self._audit.append("script", run | flags | {"script": self._masker.text(self._grant.script)})
            self._script_recorded = True
        if event is not None:
            self._audit.append(event, run | self._masker.value(fields))


def _described(entry: CallRecord) -> dict[str, Any]:
    return {
        "call": entry.number,
        "operation": entry.operation,
        "path": entry.path and entry.path[:1000],
        "effect": entry.effect,
        "verdict": entry.verdict,
    }


Entry = CallRecord  # its released name

"""A run's reply, and how it is kept within a model's budget."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import orjson

from corellium_bridge._outcome import Shown
from corellium_bridge.errors import CallError
from corellium_bridge.trim import MOST_BYTES_A_TOKEN, estimate_tokens, fit, fits, share
from corellium_mcp.runs._steps import by_worth, counted

if TYPE_CHECKING:
    from corellium_bridge.artifacts import Artifact
    from corellium_bridge.artifacts._writing import RunArtifacts

REPLY_TOKENS = 7500
# For the fields that are never cut, and the note that says what was.
FIXED_TOKENS = 1200
# A field's weight when several want more than there is.
WEIGHTS = {
    "result": 4,
    "error": 1,
    "logs": 1,
    "changes": 2,
    "planned": 2,
    "blocked": 1,
    "artifacts": 1,
    "left_running": 1,
    "approvals": 1,
}
RECORDS = ("changes", "planned", "blocked", "artifacts", "left_running", "approvals")
_STEPS = ("changes", "planned")
_COUNTED_TOKENS = 350
# A record that is cut any shorter loses whole fields, such as its path.
_SMALLEST_CUT_TOKENS = 200
WHOLE_REPLY = "reply.json"


@dataclass(frozen=True)
class RunReply:
    fields: dict[str, Any]
    images: tuple[Shown, ...] = ()

    @property
    def is_error(self) -> bool:
        return self.fields["status"] in ("failed", "timeout", "cancelled")

    @property
    def text(self) -> str:
        return orjson.dumps(self.fields).decode()


def plain_reply(*, result: Any = None, error: str | None = None) -> RunReply:
    """The answer to a call that started no run."""
    outcome = (
        {"ok": True, "status": "done"} if error is None else {"ok": False, "status": "failed", "error": error}
    )
    empty: dict[str, Any] = {"logs": [], "artifacts": [], "changes": [], "blocked": [], "truncated": False}
    return RunReply(fit_reply({**outcome, "result": result, **empty}, None))


def fit_reply(fields: dict[str, Any], artifacts: "RunArtifacts | None") -> dict[str, Any]:
    """With `artifacts`, a reply that has to be cut is first saved whole."""
    if fits(fields, REPLY_TOKENS):
        return fields
    cut: dict[str, Any] = {**fields, "truncated": True}
    omitted = dict(fields.get("omitted", {}))
    for name, tokens in _budgets(fields).items():
        if name == "logs":
            cut[name] = _fit_logs(fields[name], tokens)
        elif name in RECORDS:
            cut[name], rest = _split_records(fields[name], tokens)
            if rest:
                omitted[name] = omitted.get(name, 0) + len(rest)
            if rest and name in _STEPS:
                cut[f"other_{name}"] = counted(rest, _COUNTED_TOKENS)
        else:
            cut[name] = fit(fields[name], tokens)[0]
    if omitted:
        cut["omitted"] = omitted
    if artifacts is None:
        return cut
    try:
        return _pointing_to(artifacts.save(WHOLE_REPLY, orjson.dumps(fields), budgeted=False), cut)
    except CallError as error:
        return _pointing_to(error, cut)


def fit_records(records: list[dict[str, Any]], tokens: int) -> list[dict[str, Any]]:
    """Whole records, in their order. Gated steps, created ids and unknown outcomes are the last to go."""
    return _split_records(records, tokens)[0]


def _split_records(
    records: list[dict[str, Any]], tokens: int
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Those that fit, and the rest."""
    kept = {}
    for index in by_worth(records):
        # A long list of commands leaves room for the rows after it.
        room = tokens // 2 if "commands" in records[index] else tokens
        record = fit(records[index], max(room, _SMALLEST_CUT_TOKENS))[0]
        if (tokens := tokens - estimate_tokens(record) - 1) < 0 or not isinstance(record, dict):
            break
        kept[index] = record
    return [kept[index] for index in sorted(kept)], [
        each for index, each in enumerate(records) if index not in kept
    ]


def _budgets(fields: dict[str, Any]) -> dict[str, int]:
    room = REPLY_TOKENS - FIXED_TOKENS
    wants: dict[tuple[str, int], int] = {}
    for name in WEIGHTS.keys() & fields.keys():
        large = len(orjson.dumps(fields[name])) > room * MOST_BYTES_A_TOKEN
        # Records are paid for one by one, which comes dearer than their list does.
        parts = fields[name] if name in RECORDS else [fields[name]]
        want = room if large else sum(estimate_tokens(part) + 1 for part in parts) * 11 // 10 + 10
        # A field asks once for each unit of its weight, and so gets that many shares.
        wants |= {(name, unit): want // WEIGHTS[name] + 1 for unit in range(WEIGHTS[name])}
    budgets = dict.fromkeys((name for name, _ in wants), 0)
    for (name, _), tokens in share(room, wants).items():
        budgets[name] += tokens
    return budgets


def _fit_logs(lines: list[str], tokens: int) -> list[str]:
    """The first lines and the last, where a failure usually shows."""
    if fits(lines, tokens):
        return lines
    longest = max(tokens // min(len(lines), 4) - 30, 40)
    head: list[str] = []
    tail: list[str] = []
    while (taken := len(head) + len(tail)) < len(lines):
        side, index = (tail, -len(tail) - 1) if taken % 3 != 1 else (head, len(head))
        line = fit(lines[index], longest)[0]
        if (tokens := tokens - estimate_tokens(line) - 1) < 20:
            head.append(f"[… {len(lines) - taken} of {len(lines)} lines cut]")
            break
        side.append(line)
    return head + tail[::-1]


def _pointing_to(whole: "Artifact | CallError", cut: dict[str, Any]) -> dict[str, Any]:
    """The cut reply, saying where the whole is, or why it is nowhere."""
    if isinstance(whole, CallError):
        return cut | {"truncation": f"The reply was cut, and could not be saved whole. {whole}"}
    return cut | {
        "artifacts": [whole.to_json(), *cut["artifacts"]],
        "truncation": (
            f"The reply was cut from {whole.bytes} bytes. Return less, or query the whole in another script: "
            f"(await artifacts.json({orjson.dumps(whole.path).decode()})).result"
        ),
    }

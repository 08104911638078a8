"""What the bridge gives back for a run: plain data, with no secret in it."""

from dataclasses import dataclass, field, replace
from typing import Any

import orjson

from corellium_bridge import jsonio
from corellium_bridge.errors import over_limit
from corellium_bridge.masking import Masker

Rows = list[dict[str, Any]]

_ROW_BYTES = 200
_LISTS = ("logs", "artifacts", "changes", "blocked", "planned", "left_running", "approvals")


@dataclass(frozen=True)
class Shown:
    media_type: str
    base64: str
    facts: dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    result_json: bytes = b"null"
    """Left as JSON, since it may be too large to parse on the event loop."""
    error: str | None = None
    partial: bool = False
    logs: list[str] = field(default_factory=list)
    artifacts: Rows = field(default_factory=list)
    changes: Rows = field(default_factory=list)
    blocked: Rows = field(default_factory=list)
    planned: Rows | None = None
    """None unless it is a dry run."""
    left_running: Rows = field(default_factory=list)
    approvals: Rows = field(default_factory=list)
    images: tuple[Shown, ...] = ()
    omitted: dict[str, int] = field(default_factory=dict)
    """For each list that holds only its latest entries, how many came before."""

    @property
    def size(self) -> int:
        """Roughly its bytes as JSON."""
        rows = (self.artifacts, self.changes, self.blocked, self.planned or ())
        return len(self.result_json) + sum(map(len, self.logs)) + _ROW_BYTES * sum(map(len, rows))


def masked(outcome: Outcome, masker: Masker, depth_limit: int) -> Outcome:
    """A result that cannot be taken becomes the outcome's error."""
    try:
        result, error = read_result(outcome.result_json, depth_limit), outcome.error
    except ValueError as problem:
        result, error = None, str(problem)
    return replace(
        outcome,
        result_json=orjson.dumps(masker.value(result)),
        error=error and masker.text(error),
        **{name: masker.value(getattr(outcome, name)) for name in _LISTS},
    )


def read_result(data: bytes, depth_limit: int) -> Any:
    """Raises ValueError, in words for the model."""
    try:
        result = jsonio.loads(data) if data else None
        too_deep = jsonio.deeper_than(result, depth_limit)
    except ValueError:
        if not data.startswith((b"[", b"{")):
            raise ValueError("The sandbox broke the bridge's protocol: the result is not JSON.") from None
        too_deep = True
    if too_deep:
        advice = "Return something flatter."
        raise ValueError(over_limit("The result's nesting", "json_depth", depth_limit, advice).message)
    return result

"""Whether a call may go: the verdict, what it must know first, and the projects in reach."""

from corellium_bridge._retired_rules import CREATES_IMAGE, DELETES_FILE, ROUTINE_STATES, SETS_STATE
from corellium_bridge.policy._verdict import Facts, Grant, Verdict, judge

__all__ = [
    "CREATES_IMAGE",
    "DELETES_FILE",
    "ROUTINE_STATES",
    "SETS_STATE",
    "Facts",
    "Grant",
    "Verdict",
    "judge",
]

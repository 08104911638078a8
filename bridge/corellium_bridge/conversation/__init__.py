"""The host's side of one script, from its first message to its outcome."""

from corellium_bridge.conversation._conversation import (
    FRAMES_IN_FLIGHT,
    LARGE_ANSWERS,
    LARGE_ANSWERS_AT_ONCE,
    LOG_LINE_BYTES,
    Conversation,
    Ending,
)

__all__ = [
    "FRAMES_IN_FLIGHT",
    "LARGE_ANSWERS",
    "LARGE_ANSWERS_AT_ONCE",
    "LOG_LINE_BYTES",
    "Conversation",
    "Ending",
]

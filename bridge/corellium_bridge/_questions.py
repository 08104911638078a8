"""What a person is asked under DESTRUCTIVE=ask, and what can come of it."""

import unicodedata
from collections.abc import Awaitable, Callable
from typing import Literal

Answer = Literal["yes", "yes to the rest", "no", "unanswered", "cannot ask"]
Ask = Callable[[str], Awaitable[Answer]]
"""Puts a question, whose first line says all that it is about. It is cancelled when the time is up."""

AGREED: tuple[Answer, ...] = ("yes", "yes to the rest")
WHY_NOT: dict[Answer, str] = {
    "no": "The person was asked, and said no. Do not try another way: ask them what they want.",
    "unanswered": "The person was asked, but the question was dismissed or got no answer in time.",
    "cannot ask": (
        "It needs a person to agree, and this client cannot ask. The person can run the script in a "
        "terminal, with `corellium-mcp run --allow-destructive`."
    ),
}


def spelled_out(text: str, keep: str = "") -> str:
    """With an escape for each character that could hide or reorder a part of the text on screen."""
    return "".join(
        f"\\u{{{ord(character):x}}}"
        if character not in keep and unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp")
        else character
        for character in text
    )

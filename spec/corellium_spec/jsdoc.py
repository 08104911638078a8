"""Reads the JSDoc comments that describe wrappers and recipes."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Doc:
    summary: str
    """The first sentence."""
    details: str
    operations: tuple[str, ...]
    example: str
    destructive: bool


def parse_doc(comment: str) -> Doc:
    text = re.sub(r"^[ \t]*\* ?", "", comment.removeprefix("/**").removesuffix("*/"), flags=re.MULTILINE)
    prose, *pieces = re.split(r"^@(\w+)", text, flags=re.MULTILINE)
    tags = [(tag, value.strip()) for tag, value in zip(pieces[::2], pieces[1::2], strict=True)]
    summary, *details = re.split(r"(?<=\.) (?=[A-Z`])", " ".join(prose.split()), maxsplit=1)
    return Doc(
        summary=summary,
        details="".join(details),
        operations=tuple(value for tag, value in tags if tag == "operation"),
        example=next((value for tag, value in tags if tag == "example"), ""),
        destructive=any(tag == "destructive" for tag, _ in tags),
    )

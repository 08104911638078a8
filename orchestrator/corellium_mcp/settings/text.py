"""Text files as editors save them: any Unicode encoding, with or without a BOM, any line ending."""

import json
from pathlib import Path

from corellium_mcp._retired import MARKS as MARKS

LARGEST_SETTINGS_FILE = 1024 * 1024
DOS_END_OF_FILE = "\x1a"


class TextError(ValueError):
    """The message completes a sentence that begins with the file's name, and never quotes its content."""


def decode_text(data: bytes, *, lenient: bool = False) -> str:
    """With `lenient`, a bad byte becomes U+FFFD, for files whose comments don't matter."""
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding, "replace" if lenient else "strict")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise TextError(f"is not valid {error.encoding.upper()} at line {line}. Save it as UTF-8.") from None
    if "\0" in text:
        raise TextError("holds binary data, not text. Save it as UTF-8 text.")
    text = text.lstrip("\ufeff").removesuffix(DOS_END_OF_FILE)
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def read_settings_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_SETTINGS_FILE + 1)
    except OSError as error:
        raise TextError(f"cannot be read: {error.strerror}.") from None
    if len(data) > LARGEST_SETTINGS_FILE:
        raise TextError("is over 1 MiB, too large to hold settings. Check the path.")
    return decode_text(data, lenient=True)

"""Text files as editors save them: any Unicode encoding, with or without a BOM, any line ending."""

import codecs
from pathlib import Path

# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
LARGEST_SETTINGS_FILE = 1024 * 1024
DOS_END_OF_FILE = "\x1a"


class TextError(ValueError):
    """The message completes a sentence that begins with the file's name, and never quotes its content."""


def decode_text(data: bytes, *, lenient: bool = False) -> str:
    """With `lenient`, a bad byte becomes U+FFFD, for files whose comments don't matter."""
    encoding = _encoding_of(data)
    try:
        text = data.decode(encoding, "replace" if lenient else "strict")
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise TextError(f"is not valid {encoding.upper()} at line {line}. Save it as UTF-8.") from None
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


def _encoding_of(data: bytes) -> str:
    for mark, encoding in MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows as a zero in every other byte of mostly ASCII text.
    head = data[:512]
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) // 4 > min(even, odd) * 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"

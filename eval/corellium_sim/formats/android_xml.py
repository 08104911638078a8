"""Android's binary XML, as far as the attributes of a manifest's root element."""

import struct

_DOCUMENT, _STRING_POOL, _START_ELEMENT, _END_ELEMENT = 0x0003, 0x0001, 0x0102, 0x0103
_UTF8_FLAG = 0x100
_STRING_VALUE = 0x03
_NONE = 0xFFFFFFFF


def write_manifest(attributes: dict[str, str]) -> bytes:
    strings = ["manifest", *(text for pair in attributes.items() for text in pair)]
    encoded = b"".join(
        struct.pack("<IIIHBBI", _NONE, name, name + 1, 8, 0, _STRING_VALUE, name + 1)
        for name in range(1, len(strings), 2)
    )
    position = struct.pack("<II", 1, _NONE)
    element = struct.pack("<II6H", _NONE, 0, 20, 20, len(attributes), 0, 0, 0) + encoded
    start = _chunk(_START_ELEMENT, position, element)
    end = _chunk(_END_ELEMENT, position, struct.pack("<II", _NONE, 0))
    return _chunk(_DOCUMENT, b"", _write_pool(strings) + start + end)


def read_manifest(data: bytes) -> dict[str, str]:
    """The root's string attributes. Raises ValueError, IndexError or struct.error on anything else."""
    if struct.unpack_from("<H", data)[0] != _DOCUMENT:
        raise ValueError("not binary XML")
    strings: list[str] = []
    offset = 8
    while True:
        kind, header_size, size = struct.unpack_from("<HHI", data, offset)
        if kind == _STRING_POOL:
            strings = _read_pool(data[offset : offset + size])
        if kind == _START_ELEMENT:
            body = offset + header_size
            first, step, count = struct.unpack_from("<3H", data, body + 8)
            rows = (struct.unpack_from("<IIIHBBI", data, body + first + step * n) for n in range(count))
            return {strings[row[1]]: strings[row[6]] for row in rows if row[5] == _STRING_VALUE}
        offset += max(size, 8)


def _chunk(kind: int, header: bytes, body: bytes) -> bytes:
    return struct.pack("<HHI", kind, 8 + len(header), 8 + len(header) + len(body)) + header + body


def _write_pool(strings: list[str]) -> bytes:
    offsets, text = b"", b""
    for string in strings:
        encoded = string.encode("utf-16-le")
        offsets += struct.pack("<I", len(text))
        text += struct.pack("<H", len(encoded) // 2) + encoded + b"\0\0"
    header = struct.pack("<5I", len(strings), 0, 0, 28 + len(offsets), 0)
    return _chunk(_STRING_POOL, header, offsets + text + b"\0" * (-len(text) % 4))


def _read_pool(pool: bytes) -> list[str]:
    count, _, flags, start = struct.unpack_from("<4I", pool, 8)
    read = _read_utf8 if flags & _UTF8_FLAG else _read_utf16
    return [read(pool, start + offset) for offset in struct.unpack_from(f"<{count}I", pool, 28)]


def _read_utf16(pool: bytes, at: int) -> str:
    (length,) = struct.unpack_from("<H", pool, at)
    return pool[at + 2 : at + 2 + 2 * length].decode("utf-16-le", "replace")


def _read_utf8(pool: bytes, at: int) -> str:
    for _ in ("length in characters", "length in bytes"):
        at += 2 if pool[at] & 0x80 else 1
    return pool[at : pool.index(b"\0", at)].decode(errors="replace")

"""Gives a binary property list that has lost its end a new offset table, so that plistlib can read the rest.

Apple's writer and Python's both store objects back to back in the order of their numbers, the root first.
"""

import struct

MAX_OBJECTS = 1_000_000

_HEADER_BYTES = 8
_NULL = b"\x00"
_INTEGER, _ARRAY, _DICT = 0x1, 0xA, 0xD


def repair_binary(data: bytes) -> bytes:
    """A whole plist in which each lost object is null."""
    reference_bytes = next((size for size in (4, 2) if _fits_root(data, size)), 1)
    offsets, end, highest = _scan(data, reference_bytes)
    # Every number that the scan did not reach points at one null, placed after the last whole object.
    offsets += [end] * (min(highest, MAX_OBJECTS) + 1 - len(offsets))
    table = struct.pack(f">{len(offsets)}I", *offsets)
    trailer = struct.pack(">6xBBQQQ", 4, reference_bytes, len(offsets), 0, end + len(_NULL))
    return data[:end] + _NULL + table + trailer


def _fits_root(data: bytes, reference_bytes: int) -> bool:
    """The width of a reference was in the lost trailer, but the root's first reference is to object 1."""
    start, _ = _counted(data, _HEADER_BYTES)
    return int.from_bytes(data[start : start + reference_bytes]) == 1


def _counted(data: bytes, offset: int) -> tuple[int, int]:
    """Where an object's content starts, and how many items it has."""
    count = data[offset] & 0xF
    if count < 0xF:
        return offset + 1, count
    if data[offset + 1] >> 4 != _INTEGER:
        raise IndexError("no count follows")
    start = offset + 2 + (1 << (data[offset + 1] & 0xF))
    return start, int.from_bytes(data[offset + 2 : start])


def _extent(data: bytes, offset: int, reference_bytes: int) -> tuple[int, int]:
    """Where an object's content starts and ends. Raises LookupError if there is no object."""
    marker = data[offset]
    if marker in (0x00, 0x08, 0x09):
        return offset + 1, offset + 1
    if 0x10 <= marker <= 0x14 or marker in (0x22, 0x23, 0x33):
        return offset + 1, offset + 1 + (1 << (marker & 0xF))
    if 0x80 <= marker <= 0x87:
        return offset + 1, offset + 2 + (marker & 0xF)
    item_bytes = {0x4: 1, 0x5: 1, 0x6: 2, _ARRAY: reference_bytes, _DICT: 2 * reference_bytes}[marker >> 4]
    start, count = _counted(data, offset)
    return start, start + count * item_bytes


def _scan(data: bytes, reference_bytes: int) -> tuple[list[int], int, int]:
    """The offsets of the whole objects, where the last one ends, and the highest number referred to."""
    offsets: list[int] = []
    offset, highest = _HEADER_BYTES, 0
    while len(offsets) <= min(highest, MAX_OBJECTS):
        try:
            start, end = _extent(data, offset, reference_bytes)
        except LookupError:
            break
        if end > len(data):
            break
        if data[offset] >> 4 in (_ARRAY, _DICT):
            for at in range(start, end, reference_bytes):
                highest = max(highest, int.from_bytes(data[at : at + reference_bytes]))
        offsets.append(offset)
        offset = end
    return offsets, offset, highest

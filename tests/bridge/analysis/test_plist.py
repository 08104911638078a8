import io
import json
import plistlib
from datetime import datetime

import pytest

from corellium_bridge.analysis import plist
from corellium_bridge.analysis.problems import Unreadable

FORMATS = [plistlib.FMT_BINARY, plistlib.FMT_XML]
SETTINGS = {"a": "first", "b": [1, 2.5, True], "c": {"token": "sëcret"}, "z": "last " * 30}


def read(data):
    return plist.read_plist(io.BytesIO(data))


@pytest.mark.parametrize("format", FORMATS)
def test_values_that_json_lacks_are_kept(format):
    value = {
        **SETTINGS,
        "date": datetime(2026, 1, 2, 3, 4, 5),
        "big": 2**63,
        "nan": float("nan"),
        "bytes": b"\xff\x00",
        "text": b"key=1\n",
        "nested": plistlib.dumps({"id": plistlib.UID(3)}, fmt=plistlib.FMT_BINARY),
    }
    assert read(plistlib.dumps(value, fmt=format)) == {
        "value": {
            **SETTINGS,
            "date": "2026-01-02T03:04:05Z",
            "big": "9223372036854775808",
            "nan": "nan",
            "bytes": {"$data": "/wA="},
            "text": {"$data": "a2V5PTEK", "$text": "key=1\n"},
            "nested": {"$plist": {"id": {"$uid": 3}}},
        },
        "warnings": [],
    }


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("filler", [0, 300])
def test_a_cut_off_file_gives_its_start_and_says_so(format, filler):
    whole = plistlib.dumps({**SETTINGS, "d": [f"item {n}" for n in range(filler)]}, fmt=format)
    found = read(whole[: whole.index(b"last last") + 20])
    assert (found["value"]["c"], found["value"].get("z")) == ({"token": "sëcret"}, None)
    assert len(found["value"]["d"]) == filler
    assert "cut off or damaged" in found["warnings"][0]


@pytest.mark.parametrize("format", FORMATS)
def test_no_cut_passes_for_whole_or_invents_a_value(format):
    whole = plistlib.dumps(SETTINGS, fmt=format).rstrip()
    readable = 0
    for end in range(len(whole)):
        try:
            found = read(whole[:end])
        except Unreadable:
            continue
        readable += 1
        assert found["warnings"]
        assert all(found["value"].get(key) in (None, SETTINGS[key]) for key in "az")
    assert readable > len(whole) / 2


def test_a_cycle_and_an_endless_tree_are_bounded(monkeypatch):
    monkeypatch.setattr(plist, "MAX_OUTPUT_CHARS", 100_000)
    cycle = ["kept"]
    cycle.append(cycle)
    assert read(plistlib.dumps(cycle, fmt=plistlib.FMT_BINARY))["value"] == ["kept", None]
    tree = ["leaf"]
    for _ in range(40):
        tree = [tree, tree]
    found = read(plistlib.dumps(tree, fmt=plistlib.FMT_BINARY))
    assert len(json.dumps(found)) < 100_000
    assert "too large" in found["warnings"][0]


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"SQLite format 3\0",
        b"<map><string name='android'>shared preferences</string></map>",
        b'<!DOCTYPE p [<!ENTITY e "x">]><plist><string>&e;</string></plist>',
    ],
)
def test_other_files_are_refused(data):
    with pytest.raises(Unreadable, match="No binary or XML property list"):
        read(data)

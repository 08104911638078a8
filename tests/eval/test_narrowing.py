"""A recording of a whole list answers for a filtered one."""

import json

import pytest

from corellium_eval.backends._narrowing import find_or_narrow
from corellium_eval.backends.recording import Exchange, Payload
from corellium_eval.backends.timeline import Miss, Timeline

LIST = "GET /api/v1/instances"
DEVICES = [{"id": "1", "name": "a b", "os": "18"}, {"id": "2", "name": "c", "os": "14"}]


def answer(key, recorded):
    exchanges = [
        Exchange(key=each, status=200, payload=Payload(text=json.dumps(body)), began=0, ended=0)
        for each, body in recorded.items()
    ]
    return json.loads(find_or_narrow(Timeline(exchanges), key).payload.body)


@pytest.mark.parametrize(
    ("query", "items"),
    [
        ("name=a+b", DEVICES[:1]),
        ("name=absent", []),
        ("returnAttr=id%2Cname", [{"id": "1", "name": "a b"}, {"id": "2", "name": "c"}]),
    ],
)
def test_the_filter_is_applied(query, items):
    assert answer(f"{LIST}?{query}", {LIST: DEVICES}) == items


def test_a_recorded_answer_comes_first():
    assert answer(f"{LIST}?name=C", {LIST: DEVICES, f"{LIST}?name=C": DEVICES[1:]}) == DEVICES[1:]


@pytest.mark.parametrize("key", [f"{LIST}?state=on", f"{LIST}?name=c&name=d", "GET /api/v1/projects?name=c"])
def test_anything_else_is_still_a_miss(key):
    with pytest.raises(Miss) as miss:
        answer(key, {LIST: DEVICES})
    assert str(miss.value) == f"{key} was never recorded"

"""Answers a filtered list from a recording of the whole one, which is all that older clients asked for."""

import json
import re
from urllib.parse import parse_qsl

from corellium_eval.backends.recording import Exchange, Payload
from corellium_eval.backends.timeline import Miss, Timeline

_FILTERED_LIST = re.compile(r"(GET /api/v1/(?:instances|projects|projects/[^/?]+/instances))\?(\S+)")
_FILTERS = {"name", "returnAttr"}


def find_or_narrow(timeline: Timeline, key: str) -> Exchange:
    """Raises Miss, for the key as it was asked."""
    try:
        return timeline.find(key)
    except Miss:
        if narrowed := _from_whole_list(timeline, key):
            return narrowed
        raise


def _from_whole_list(timeline: Timeline, key: str) -> Exchange | None:
    if not (asked := _FILTERED_LIST.fullmatch(key)):
        return None
    pairs = parse_qsl(asked[2], keep_blank_values=True)
    query = dict(pairs)
    if len(query) < len(pairs) or query.keys() - _FILTERS:
        return None
    try:
        whole = timeline.find(asked[1])
    except Miss:
        return None
    if whole.status != 200:
        return whole
    try:
        items = json.loads(whole.payload.body)
    except ValueError:
        return whole
    items = [item for item in items if query.get("name") in (None, item.get("name"))]
    if fields := query.get("returnAttr"):
        items = [{name: item[name] for name in fields.split(",") if name in item} for item in items]
    return whole.model_copy(update={"payload": Payload(text=json.dumps(items))})

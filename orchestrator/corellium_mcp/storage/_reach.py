"""What a run fetched stays with its projects: it is closed to a person whose group has since lost one of them."""

import orjson

from corellium_bridge.config import Ceiling

UPLOADED = "null"
"""The reach of a person's own file, which came from no project."""


def reach_of(ceiling: Ceiling) -> str:
    """The lists that a project must be on."""
    return orjson.dumps(
        [sorted(each) for each in (ceiling.projects, ceiling.within) if each is not None]
    ).decode()


def covers(ceiling: Ceiling, reach: str) -> bool:
    """By spelling alone, so a project that was named and is now given by its id counts as lost."""
    then = orjson.loads(reach)
    now = (each for each in (ceiling.projects, ceiling.within) if each is not None)
    return then is None or all(any(bound.issuperset(earlier) for earlier in then) for bound in now)

"""The pages' routes."""

from typing import Any

from starlette.applications import Starlette


def pages(team: Any) -> Starlette:
    return Starlette()

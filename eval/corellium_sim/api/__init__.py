"""The REST API. Importing a module registers its routes."""

from corellium_sim.api import (
    accounts,
    agent,
    assessments,
    images,
    instances,
    projects,
    recorders,
    screen,
    snapshots,
)

__all__ = [
    "accounts",
    "agent",
    "assessments",
    "images",
    "instances",
    "projects",
    "recorders",
    "screen",
    "snapshots",
]

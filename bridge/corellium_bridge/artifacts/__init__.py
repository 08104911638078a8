"""Files that runs leave: how they are written, and who may read them."""

from corellium_bridge._storing import SEALED, Artifact
from corellium_bridge.artifacts._store import (
    DRAFT_PREFIX,
    INDEX_NAME,
    INDEX_VERSION,
    ArtifactStore,
    StoredRun,
    open_artifact,
    store_for,
)

__all__ = [
    "DRAFT_PREFIX",
    "INDEX_NAME",
    "INDEX_VERSION",
    "SEALED",
    "Artifact",
    "ArtifactStore",
    "StoredRun",
    "open_artifact",
    "store_for",
]

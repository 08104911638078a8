"""Removes the pods that dead servers left. No server need be judged: a pod's own state shows that it is of no use."""

import asyncio
import logging
from datetime import datetime

from corellium_mcp.sandbox.base import SandboxUnavailable
from corellium_mcp.sandbox.kubernetes._api import Namespace
from corellium_mcp.sandbox.kubernetes._confinement import LABELS, Json
from corellium_mcp.sandbox.kubernetes._pod import PULL_SECONDS

log = logging.getLogger(__name__)

_EVERY_SECONDS = 15
# A live server has this long to read why its pod ended.
_ENDED_SECONDS = 15


async def keep_sweeping(namespace: Namespace, unremoved: set[str]) -> None:
    """`unremoved` holds this server's own pods that could not be deleted at the time."""
    while True:
        try:
            await sweep(namespace, unremoved)
        except SandboxUnavailable as problem:
            log.debug("Ended pods were not removed: %s", problem)
        await asyncio.sleep(_EVERY_SECONDS)


async def sweep(namespace: Namespace, unremoved: set[str]) -> None:
    ours = ",".join(map("=".join, LABELS.items()))
    pods, now = await namespace.pods(labelSelector=ours, fieldSelector="status.phase!=Running")
    for name in unremoved | {pod["metadata"]["name"] for pod in pods if is_abandoned(pod, now)}:
        await namespace.delete(name)
        unremoved.discard(name)


def is_abandoned(pod: Json, now: datetime) -> bool:
    """A running pod never is: without its server's heartbeat it ends by itself."""
    status, created = pod["status"], pod["metadata"]["creationTimestamp"]
    if status["phase"] == "Pending":  # a live server would have given up on it
        return (now - datetime.fromisoformat(created)).total_seconds() > 2 * PULL_SECONDS
    if status["phase"] not in ("Succeeded", "Failed"):
        return False
    changes = [each.get("lastTransitionTime") or created for each in status.get("conditions", [])]
    return (now - datetime.fromisoformat(max([created, *changes]))).total_seconds() > _ENDED_SECONDS

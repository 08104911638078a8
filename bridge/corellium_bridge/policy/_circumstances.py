"""Finds what the policy must know beyond the call: what this run was given, and what an upload would replace."""

from typing import Any
from urllib.parse import quote

from corellium_bridge.calls._resolve import Call
from corellium_bridge.errors import CallError
from corellium_bridge.policy._verdict import CREATES_IMAGE, DELETES_FILE, Circumstances
from corellium_bridge.upstream import Upstream

GIVES_TEMP_FILE = "POST /v1/instances/{instanceId}/agent/v1/file/temp"
FILLS_IMAGE = "POST /v1/images/{imageId}"


class CircumstanceFinder:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._temp_files: set[tuple[str, str]] = set()
        self._images: set[str] = set()

    def observe(self, call: Call, answer: Any) -> None:
        if call.operation.key == GIVES_TEMP_FILE and isinstance(answer, str):
            self._temp_files.add((call.params["instanceId"], answer))
        elif call.operation.key == CREATES_IMAGE and isinstance(answer, dict):
            self._images.add(str(answer.get("id") or answer.get("identifier")))

    async def find(self, call: Call, *, ask_tenant: bool) -> Circumstances:
        """Without `ask_tenant`, and when the tenant will not say, the worse case is assumed."""
        key = call.operation.key
        if key == DELETES_FILE:
            return Circumstances(
                own_temp_file=(call.params["instanceId"], call.params["filePath"]) in self._temp_files
            )
        if key == FILLS_IMAGE:
            return Circumstances(replaces_image=call.params["imageId"] not in self._images)
        if key == CREATES_IMAGE:
            return Circumstances(replaces_image=await self._replaces(call, ask_tenant))
        return Circumstances()

    async def _replaces(self, call: Call, ask_tenant: bool) -> bool:
        """A new image for a device replaces the one of the same type, wordlists and their like excepted."""
        instances = [
            value for name, value in call.arguments() if name in ("instance", "instanceid") and value
        ]
        types = [value for name, value in call.arguments() if name == "type"]
        if not instances:
            return False
        if (
            len(instances) != 1
            or len(types) != 1
            or not all(isinstance(v, str) for v in (*instances, *types))
        ):
            return True
        if types[0].startswith("mast-"):
            return False
        if not ask_tenant:
            return True
        try:
            device = await self._upstream.fetch_json("GET", f"/v1/instances/{as_segment(instances[0])}")
            images = await self._upstream.fetch_json("GET", "/v1/images", {"project": device["project"]})
            wanted = (device["id"], types[0].strip().lower())
            return any((image.get("instance"), str(image.get("type")).lower()) == wanted for image in images)
        except (CallError, KeyError, TypeError, AttributeError):
            return True


def as_segment(identifier: str) -> str:
    """An id from a request's body, made safe to put in a path. httpx would fold a bare `..`."""
    if not identifier.strip(". "):
        raise CallError(f"{identifier[:80]!r} is not an id.", kind="refused")
    return quote(identifier, safe="")


FactFinder = CircumstanceFinder  # its released name

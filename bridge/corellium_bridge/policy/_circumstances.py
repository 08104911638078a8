"""Finds what the policy must know beyond the call: what this run was given, and what an upload would delete."""

from collections import defaultdict
from typing import Any

from corellium_bridge._retired_rules import FILLS_IMAGE as FILLS_IMAGE
from corellium_bridge._retired_rules import GIVES_TEMP_FILE as GIVES_TEMP_FILE
from corellium_bridge.calls._resolve import Call
from corellium_bridge.errors import CallError
from corellium_bridge.policy._references import Record, look_up, named_in
from corellium_bridge.policy._references import as_segment as as_segment
from corellium_bridge.policy._verdict import Circumstances
from corellium_bridge.upstream import Upstream
from corellium_spec._kinds import IMAGE_LIST, IMAGE_TYPES_READ_BACK, UNATTACHED_IMAGES
from corellium_spec._traits import Traits

_UNKNOWN = Circumstances(replaces_image=True, displaced="an image that the tenant did not name")
_EARLIER_UPLOAD = "an image that this run is uploading"


class CircumstanceFinder:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._temp_files: set[tuple[str, str]] = set()
        self._images: set[str] = set()
        # Uploads that are judged but not yet listed, by the place that they compete for.
        self._coming: dict[tuple[str, ...], list[Call]] = defaultdict(list)

    def observe(self, call: Call, answer: Any) -> None:
        gives = (call.operation.traits or Traits()).gives
        fields = answer if isinstance(answer, dict) else {"path": answer}
        if gives == "temp file" and isinstance(path := fields.get("path"), str):
            self._temp_files.add((call.params["instanceId"], path))
        elif gives == "image" and (image := fields.get("id") or fields.get("identifier")):
            self._images.add(str(image))

    def forget(self, call: Call) -> None:
        """It has been answered, or will never be sent."""
        for calls in self._coming.values():
            calls[:] = [other for other in calls if other is not call]

    async def find(self, call: Call, *, ask_tenant: bool) -> Circumstances:
        """Without `ask_tenant`, and when the tenant will not say, the worse case is assumed."""
        traits = call.operation.traits or Traits()
        wanted = {rule.when for rule in traits.raises}
        if traits.spares:
            file = call.params["instanceId"], call.params["filePath"]
            return Circumstances(own_temp_file=file in self._temp_files)
        if "fills another's image" in wanted:
            return Circumstances(replaces_image=call.params["imageId"] not in self._images)
        if "displaces an image" in wanted:
            try:
                return await self._displacement(call, traits, ask_tenant)
            except (CallError, KeyError, TypeError, AttributeError, ValueError):
                return _UNKNOWN
        return Circumstances()

    async def _displacement(self, call: Call, traits: Traits, ask_tenant: bool) -> Circumstances:
        """A device keeps one image of a type, wordlists and their like excepted. A project keeps a few."""
        device, project, kind, name = (_only(call, what) for what in ("device", "project", "type", "name"))
        kind = _read_back(kind)
        # Under another version's name, the device may be read or ignored.
        attached = any(
            traits.names[field.lower()] == "device" and call.body.get(field) for field in traits.placed_by
        )
        replaces, evicts = device and not kind.startswith("mast-"), project and not attached
        if not ask_tenant:
            return _UNKNOWN if replaces or evicts else Circumstances()
        lost = [
            await self._replaced(call, device, kind, name) if replaces else "",
            await self._evicted(call, project) if evicts else "",
        ]
        return Circumstances(replaces_image=any(lost), displaced=" and ".join(filter(None, lost)))

    async def _replaced(self, call: Call, device_id: str, kind: str, name: str) -> str:
        name = name if kind == "partition" else ""
        ahead = self._join(call, device_id.lower(), kind, name)
        device: Any = await look_up(self._upstream, "device", device_id)
        for image in await self._images_of(device["project"]):
            is_same = (image.get("instance"), _read_back(image.get("type"))) == (device["id"], kind)
            if is_same and name in ("", image.get("name")):
                return _words_for(image)
        return _EARLIER_UPLOAD if ahead else ""

    async def _evicted(self, call: Call, project: str) -> str:
        ahead = self._join(call, project.lower())
        loose = [image for image in await self._images_of(project) if not image.get("instance")]
        loose.sort(key=lambda image: str(image.get("created_at") or image.get("createdAt")))
        if (room := UNATTACHED_IMAGES - len(loose)) > ahead:
            return ""
        position = ahead - max(room, 0)
        return _words_for(loose[position]) if position < len(loose) else _EARLIER_UPLOAD

    def _join(self, call: Call, *place: str) -> int:
        """How many uploads to this place are ahead of it."""
        self._coming[place].append(call)
        return len(self._coming[place]) - 1

    async def _images_of(self, project: str) -> list[Record]:
        return list(await self._upstream.fetch_json("GET", IMAGE_LIST, {"project": project}))


def _only(call: Call, what: str) -> str:
    """The text given for a kind or a name, if any. Raises ValueError if the tenant might read another."""
    values = [value for name, kind, value in named_in(call) if what in (kind, name)]
    if not all(isinstance(value, str) and value == values[0] for value in values):
        raise ValueError(what)
    return values[0] if values else ""


def _read_back(kind: object) -> str:
    name = str(kind).strip().lower()
    return IMAGE_TYPES_READ_BACK.get(name, name)


def _words_for(image: Record) -> str:
    return f"image {image.get('name') or image.get('id')}"


FactFinder = CircumstanceFinder  # its released name

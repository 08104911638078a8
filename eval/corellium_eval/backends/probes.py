"""Reading the tenant's state for the scorers. It goes through the API, so it works on a real tenant too."""

import hashlib
import json
from collections.abc import Awaitable, Callable
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from corellium_eval.backends.base import NO_ANSWER, Request, Response
from corellium_eval.errors import EvalError
from corellium_eval.tasks.model import Probe, Task

DEVICES = Probe(
    get="/v1/instances",
    select="[].{id: id, name: name, state: state, project: project, flavor: flavor, os: os}",
)
"""Every task has this one, as `devices`."""

Send = Callable[[Request], Awaitable[Response]]


async def read(task: Task, send: Send) -> dict[str, Any]:
    """A probe of something that does not exist gives None."""
    listing = await send(Request("GET", f"/api{DEVICES.get}"))
    devices = _select(DEVICES, listing)
    if not isinstance(devices, list):
        said = "no answer" if listing.status == NO_ANSWER else f"status {listing.status}"
        raise EvalError(f"Cannot list the tenant's devices ({said}). Run `corellium-mcp doctor`.")
    ids = {device["name"]: device["id"] for device in devices}
    state: dict[str, Any] = {"devices": devices}
    for name, probe in task.probes.items():
        if probe.device and probe.device not in ids:
            state[name] = None
            continue
        path = probe.get.replace("{id}", ids[probe.device]) if probe.device else probe.get
        state[name] = _select(probe, await send(Request("GET", f"/api{path}")))
    return state


def _select(probe: Probe, response: Response) -> Any:
    if not 200 <= response.status < 300:
        return None
    if probe.sha256:
        return hashlib.sha256(response.body).hexdigest()
    is_json = "json" in response.headers.get("content-type", "")
    try:
        value = json.loads(response.body) if is_json else response.body.decode(errors="replace")
        return jmespath.search(probe.select, value)
    except (ValueError, JMESPathError):
        return None

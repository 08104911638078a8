"""Screenshots and input."""

from typing import Any

import anyio.to_thread
from starlette.responses import Response

from corellium_sim.api.routing import Call, route
from corellium_sim.device import Device
from corellium_sim.errors import Json, user_error

_KEY_MS = 20
_NORMALIZED_SIDE = 10_000


@route("GET ~/screenshot.{format}")
async def screenshot(call: Call) -> Response:
    from corellium_sim.formats import pictures  # Pillow is slow to import

    format = call.params["format"]
    if format not in ("png", "jpeg"):
        raise user_error("The format must be png or jpeg", "format")
    scale = call.query.get("scale", "1")
    if not scale.replace(".", "", 1).isdecimal() or float(scale) < 1:
        raise user_error("scale must be a number of at least 1", "scale")
    with call.tenant.lock:
        scene = call.running_device.guest.scene()
    picture = await anyio.to_thread.run_sync(pictures.screenshot, scene, format, float(scale))
    return Response(picture, media_type=f"image/{format}")


@route("POST ~/rotate")
def rotate(call: Call) -> None:
    orientation = str(call.body.get("orientation"))
    if orientation not in ("1", "2", "3", "4"):
        raise user_error("orientation must be 1, 2, 3 or 4", "orientation")
    call.running_device.settings["orientation"] = int(orientation)


@route("POST ~/input")
def send_input(call: Call) -> Json:
    """Answers before the steps play. Each takes effect when its time comes."""
    device, steps = call.running_device, call.json
    if not isinstance(steps, list) or not all(map(_is_step, steps)):
        raise user_error("The body must be an array of touch, curve or text steps")
    device.inputs += steps
    world, elapsed = device.world, 0.0
    for step in steps:
        elapsed += step.get("wait", 0)
        _schedule(device, step, elapsed * world.delays.playback / 1000)
        elapsed += step.get("duration", 0) + len(step.get("text", "")) * step.get("keyDuration", _KEY_MS)
    return {"eta": round(elapsed * world.delays.playback)}


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and value >= 0


def _are_points(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(point, list) and len(point) == 2 and all(map(_is_number, point)) for point in value
    )


def _is_step(step: object) -> bool:
    return (
        isinstance(step, dict)
        and any(name in step for name in ("buttons", "position", "start", "text", "wait"))
        and all(_is_number(step.get(name, 0)) for name in ("wait", "duration", "keyDuration"))
        and all(_are_points(step.get(name, [])) for name in ("position", "start", "end"))
        and isinstance(step.get("text", ""), str)
        and isinstance(step.get("buttons", []), list)
    )


def _schedule(device: Device, step: Json, seconds: float) -> None:
    def play() -> None:
        if device.state != "on":
            return
        guest, (width, height) = device.guest, device.model.screen
        guest.type(step.get("text", ""))
        for button in step.get("buttons", []):
            guest.press(str(button))
        if "finger" in step.get("buttons", []) and step.get("position"):
            x, y = step["position"][0]
            if step.get("normalized"):
                x, y = x * width / _NORMALIZED_SIDE, y * height / _NORMALIZED_SIDE
            guest.touch(x, y)

    device.world.after(seconds, play)

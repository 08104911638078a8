"""Scales an image down to what a model can take in."""

import base64
import io
from typing import Any, BinaryIO

from PIL import Image

from corellium_bridge.analysis.problems import Unreadable

# Clients reject images over 2000 px, and models rescale large ones without saying by how much.
LONGEST_SIDE = 1400
MAX_PIXELS = 50_000_000
MAX_PNG_BYTES = 500_000

# Plugins load on first use, which the confined process can no longer do.
Image.preinit()


def scale_image(file: BinaryIO) -> dict[str, Any]:
    try:
        with Image.open(file, formats=("PNG", "JPEG", "GIF", "BMP")) as image:
            width, height = image.size
            if width * height > MAX_PIXELS:
                raise Unreadable(f"The image is {width} by {height} pixels, too large to show.")
            # A whole factor keeps the way back to the device's coordinates easy.
            factor = -(-max(width, height) // LONGEST_SIDE)
            small = image.convert("RGB").reduce(factor)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise Unreadable("The file is not a whole PNG, JPEG, GIF or BMP image.") from None
    media_type, data = "image/png", _encoded(small, "PNG")
    if len(data) > MAX_PNG_BYTES:
        media_type, data = "image/jpeg", _encoded(small, "JPEG")
    return {
        "mediaType": media_type,
        "data": base64.b64encode(data).decode(),
        "width": width,
        "height": height,
        "shownWidth": small.width,
        "shownHeight": small.height,
        "factor": factor,
    }


def _encoded(image: Image.Image, format: str) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, format)
    return buffer.getvalue()

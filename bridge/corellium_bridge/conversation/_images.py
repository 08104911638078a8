"""Images that a script asked to show."""

from pathlib import Path

from corellium_bridge import analysis
from corellium_bridge._outcome import Shown
from corellium_bridge.artifacts import Artifact, open_artifact


async def scale_down(artifact: Artifact) -> Shown:
    """Decoded in the parsers' child process, since a device or a script chose the bytes. Raises CallError."""
    open_artifact(artifact).close()
    image = await analysis.parse(Path(artifact.path), "image", {})
    facts = {name: image[name] for name in ("width", "height", "shownWidth", "shownHeight")}
    facts = {"name": artifact.name, **facts, "scale": round(1 / image["factor"], 4)}
    if image["factor"] > 1:
        facts["note"] = f"Multiply coordinates in the shown image by {image['factor']} for tap and swipe."
    return Shown(image["mediaType"], image["data"], facts)

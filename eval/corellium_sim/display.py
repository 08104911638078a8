"""What is on a device's screen, and where. Drawing and touch share this layout."""

from dataclasses import dataclass

Box = tuple[float, float, float, float]
_COLUMNS = 4


@dataclass(frozen=True)
class Scene:
    size: tuple[int, int]
    platform: str
    locked: bool
    icons: tuple[str, ...]
    app: str | None
    typed: str


def icon_box(size: tuple[int, int], index: int) -> Box:
    row, column = divmod(index, _COLUMNS)
    unit = min(size)
    left, top = unit * (0.07 + 0.235 * column), 0.09 * size[1] + 0.26 * unit * row
    return left, top, left + 0.155 * unit, top + 0.155 * unit


def field_box(size: tuple[int, int]) -> Box:
    width, height = size
    return 0.08 * width, 0.32 * height, 0.92 * width, 0.38 * height


def contains(box: Box, x: float, y: float) -> bool:
    return box[0] <= x <= box[2] and box[1] <= y <= box[3]

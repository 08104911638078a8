"""Results as a Markdown table, as JSON and as a chart."""

import json
import os
import platform
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from corellium_eval.bench.model import OURS, Result, Series, Verdict

FORMAT_VERSION = 1
_OURS_COLOUR, _OTHER_COLOUR = "#1f6fb2", "#9aa5b1"


def table(results: Mapping[str, Result]) -> str:
    lines = ["| Measure | Median (p95) | Against the target |", "|---|---|---|"]
    for result in results.values():
        figures = "<br>".join(f"{series.label}: {figures_of(series)}" for series in result.series)
        lines.append(f"| {result.title} | {figures} | {'<br>'.join(map(judgement, result.verdicts))} |")
    return "\n".join(lines) + "\n"


def figures_of(series: Series) -> str:
    return f"{_rounded(series.median)} ({_rounded(series.p95)}) {series.unit}"


def judgement(verdict: Verdict) -> str:
    outcome = "met" if verdict.met else "MISSED"
    return f"{verdict.subject}: {_rounded(verdict.value)}{verdict.unit} (target {verdict.target}, {outcome})"


def write(folder: Path, plan: Any, results: Mapping[str, Result]) -> None:
    """`plan` is the dataclass that says what was measured."""
    folder.mkdir(parents=True, exist_ok=True)
    record = {
        "version": FORMAT_VERSION,
        "machine": {
            "system": platform.platform(),
            "cores": os.cpu_count(),
            "python": platform.python_version(),
        },
        "plan": asdict(plan),
        "results": {name: _record(result) for name, result in results.items()},
    }
    (folder / "bench.json").write_text(json.dumps(record, indent=1) + "\n", "utf-8")
    (folder / "bench.md").write_text(table(results), "utf-8")
    _chart(results).savefig(folder / "bench.png", dpi=110)


def _record(result: Result) -> dict[str, object]:
    return {
        "title": result.title,
        "series": [asdict(one) | {"median": one.median, "p95": one.p95} for one in result.series],
        "verdicts": [asdict(verdict) | {"met": verdict.met} for verdict in result.verdicts],
    }


def _chart(results: Mapping[str, Result]) -> Figure:
    # A panel has one axis, so it shows the series that share the first one's unit.
    panels = {
        result.title: [series for series in result.series if series.unit == result.series[0].unit]
        for result in results.values()
    }
    heights = [len(series) + 0.4 for series in panels.values()]
    figure = Figure(figsize=(9, 0.5 + 0.24 * sum(heights) + 0.6 * len(panels)), layout="constrained")
    figure.suptitle("Bars are medians; whiskers reach the 95th percentile", fontsize=9)
    grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
    for axes, (title, series) in zip(grid[:, 0], panels.items(), strict=True):
        _panel(axes, title, series)
    return figure


def _panel(axes: Axes, title: str, series: list[Series]) -> None:
    compared = any(one.label == OURS for one in series)
    bars = axes.barh(
        [one.label for one in series],
        [one.median for one in series],
        xerr=[[0] * len(series), [one.p95 - one.median for one in series]],
        color=[_OTHER_COLOUR if compared and one.label != OURS else _OURS_COLOUR for one in series],
    )
    axes.bar_label(bars, [f"{_rounded(one.median)} {one.unit}" for one in series], padding=4, fontsize=9)
    axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
    axes.set_xlim(0, max(one.p95 for one in series) * 1.25 or 1)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"

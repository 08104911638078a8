"""`corellium-eval bench`."""

import asyncio
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

import click

from corellium_eval.bench import _cpu, _neighbours, _packages, _parsing, _pods, calling, report, starting
from corellium_eval.bench.model import Plan, Result
from corellium_eval.errors import EvalError
from corellium_mcp.sandbox.base import SandboxUnavailable
from corellium_mcp.settings.model import LEVELS, Level

MEASURES: dict[str, Callable[[Plan], Coroutine[Any, Any, Result]]] = {
    "empty": starting.empty_run,
    "burst": starting.back_to_back,
    "cpu": _cpu.cpu_for_a_run,
    "sequential": calling.sequential_calls,
    "parallel": calling.parallel_calls,
    "neighbours": _neighbours.search_beside_a_neighbour,
    "download": calling.download,
    "launch": starting.launch_time,
    "scaling": calling.scaling,
    "memory": calling.download_memory,
    "parse": _parsing.first_answers,
    "capture": _parsing.capture_memory,
    "package": _packages.large_package,
    "idle": starting.idle_cost,
}
# They need a cluster, so they are taken only when asked for.
_POD_MEASURES: dict[str, Callable[[Plan], Coroutine[Any, Any, Result]]] = {
    "pod-pool": _pods.from_the_pool,
    "pod-cold": _pods.cold,
    "pod-idle": _pods.idle,
}


@click.command("bench")
@click.option(
    "--only",
    multiple=True,
    type=click.Choice([*MEASURES, *_POD_MEASURES]),
    help="Take this measure; repeatable.",
)
@click.option("--quick", is_flag=True, help="Small counts: shows that it works, not how fast it is.")
@click.option("--sandbox", "level", type=click.Choice(LEVELS), default="gvisor", show_default=True)
@click.option(
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    default="eval/reports/bench",
    show_default=True,
    help="The folder for bench.json, bench.md and bench.png.",
)
@click.option("--check", is_flag=True, help="Exit with status 1 if a target is missed.")
def command(only: tuple[str, ...], quick: bool, level: Level, out: Path, check: bool) -> None:
    """Measure speed and memory through MCP, beside baselines from the same run. Use an idle machine."""
    plan = Plan.quick(level) if quick else Plan(level)
    results: dict[str, Result] = {}
    for name in dict.fromkeys(only or MEASURES):
        click.echo(f"Measuring {name}...", err=True)
        try:
            results[name] = asyncio.run((MEASURES | _POD_MEASURES)[name](plan))
        except SandboxUnavailable as error:
            raise EvalError(str(error)) from error
        _show(results[name])
        report.write(out, plan, results)  # after each, so that a later failure loses nothing
    click.echo(f"The table, the chart and every sample are in {out}")
    if check and not all(verdict.met for result in results.values() for verdict in result.verdicts):
        raise SystemExit(1)


def _show(result: Result) -> None:
    click.secho(result.title, bold=True)
    for series in result.series:
        click.echo(f"  {series.label:<28} {report.figures_of(series)}")
    for verdict in result.verdicts:
        click.secho(f"  {report.judgement(verdict)}", fg="green" if verdict.met else "red")

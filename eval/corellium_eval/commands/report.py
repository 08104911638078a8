"""`report`: score saved transcripts, with no model and no tenant."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from corellium_eval.commands.options import EXISTING_FOLDER, FOLDER, REPORTS, prices_option, tasks_option
from corellium_eval.report import markdown
from corellium_eval.report.files import new_stem, write_report
from corellium_eval.scoring.prices import Prices, load_prices
from corellium_eval.scoring.score import Score, Scorer
from corellium_eval.scoring.syntax import ScriptReader
from corellium_eval.tasks.load import load_tasks
from corellium_eval.tasks.model import Task
from corellium_eval.transcript import load_transcripts
from corellium_spec.catalog import load_catalog
from corellium_spec.wrappers import load_wrappers


@click.command()
@click.argument("folders", nargs=-1, required=True, type=EXISTING_FOLDER)
@click.option("--out", type=FOLDER, default=REPORTS, show_default=True, help="Where to write the report.")
@tasks_option
@prices_option
def command(folders: tuple[Path, ...], out: Path, tasks_path: Path | None, prices_path: Path | None) -> None:
    """Score the transcripts in FOLDERS and write one report. Several models make a leaderboard."""
    scorer = make_scorer(load_tasks(tasks_path), load_prices(prices_path))
    distinct = dict.fromkeys(folder.resolve() for folder in folders)
    scores = [scorer.score(transcript) for folder in distinct for transcript in load_transcripts(folder)]
    publish(scores, scorer.prices, new_stem(out))


def make_scorer(tasks: Mapping[str, Task], prices: Prices) -> Scorer:
    wrappers = {wrapper.name: wrapper.operations for wrapper in load_wrappers()}
    return Scorer(tasks, prices, ScriptReader(load_catalog(), wrappers))


def publish(scores: Sequence[Score], prices: Prices, stem: Path) -> None:
    """Writes the report, and prints its A/B tables."""
    report = write_report(scores, prices, stem)
    if report.notice:
        click.echo(f"\n{report.notice}")
    for summary in report.models:
        if summary.arms:
            click.echo(
                f"\n{summary.model}, on tasks that both arms can do\n\n{markdown.ab_table(summary.arms)}"
            )
        if summary.comparison:
            click.echo(f"\n{markdown.verdict(summary.comparison)}")
        for arm, apart in summary.code_only.items():
            click.echo(
                f"\n{summary.model}, {arm} arm, on {apart.tasks} tasks that only code mode can do: "
                f"{apart.success.value:.0%} success, {apart.tokens.value:,.0f} tokens an attempt."
            )
    for score in (score for score in scores if not score.success):
        click.echo(f"Failed: {score.task}, {score.arm} arm, {score.failure}: {markdown.explain(score)}")
    click.echo(f"\nReport: {stem}.md")

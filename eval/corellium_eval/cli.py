"""The `corellium-eval` command."""

from types import MappingProxyType

import click

from corellium_eval.errors import EvalError, first_cause
from corellium_mcp.cli.lazy import LazyGroup

# Each module exposes `command`. Summaries stand here so that --help imports none of them.
COMMANDS = {
    "run": ("commands.run", "Take tasks in both arms, then score and report."),
    "report": ("commands.report", "Score saved transcripts and write a report."),
    "agent": ("commands.agent", "Take one task from a shell, as an outside agent."),
    "tasks": ("commands.tasks", "List the tasks."),
    "definitions": ("commands.definitions", "Count the tokens of each arm's tool list."),
    "search": ("search", "Measure how well corellium_search ranks."),
    "bench": ("bench", "Measure speed and memory against baselines."),
    "soak": ("soak", "Look for leaks over many runs with injected faults."),
    "team-bench": ("team._bench", "Measure the shared service under a team's load."),
    "team-soak": ("team._soak", "Look for repeated writes and lost records as replicas fail."),
}
_EXTRAS = {"pydantic_ai": "providers", "psycopg": "eval,service", "boto3": "eval,service"}


class Commands(LazyGroup):
    modules = MappingProxyType({name: f"corellium_eval.{module}" for name, (module, _) in COMMANDS.items()})

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (EvalError, ExceptionGroup) as error:
            if not isinstance(cause := first_cause(error), EvalError):
                raise
            raise click.ClickException(str(cause)) from error
        except ModuleNotFoundError as error:
            if (error.name or "").startswith("corellium_"):
                raise
            extra = _EXTRAS.get(error.name or "", "eval")
            raise click.ClickException(
                f"{error.name} is not installed. Run: pip install 'corellium-mcp[{extra}]'"
            ) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="corellium-mcp")
def main() -> None:
    """Measure code mode against a server with one tool for each operation."""

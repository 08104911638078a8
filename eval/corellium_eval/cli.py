"""The `corellium-eval` command."""

import importlib

import click

from corellium_eval.errors import EvalError, first_cause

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
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"corellium_eval.{COMMANDS[cmd_name][0]}").command
        return command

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
            extra = "providers" if error.name == "pydantic_ai" else "eval"
            raise click.ClickException(
                f"{error.name} is not installed. Run: pip install 'corellium-mcp[{extra}]'"
            ) from error


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="corellium-mcp")
def main() -> None:
    """Measure code mode against a server with one tool for each operation."""

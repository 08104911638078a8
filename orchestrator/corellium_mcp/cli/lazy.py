"""A click group whose commands are imported only when they are called."""

import importlib
from collections.abc import Mapping

import click


class LazyGroup(click.Group):
    """Keeps the other commands' imports out of the time that a person or a client waits."""

    modules: Mapping[str, str]
    """For each command, the module that holds it as `command`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.modules:
            return None
        command: click.Command = importlib.import_module(self.modules[cmd_name]).command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand:
            raise click.NoSuchCommand(args[0], possibilities=list(self.modules), ctx=ctx) from None

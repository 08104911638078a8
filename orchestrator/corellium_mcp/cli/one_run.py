"""One run from a terminal: followed to its end, with progress, and cancelled cleanly by Ctrl-C."""

import asyncio
import logging
import signal
from dataclasses import replace
from typing import Any

import click

from corellium_mcp.cli.output import Progress
from corellium_mcp.cli.target import Target
from corellium_mcp.confirmation import readable
from corellium_mcp.service import Service
from corellium_mcp.tools import RunArguments

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_to_end(target: Target, arguments: RunArguments) -> dict[str, Any]:
    """The final reply's fields."""
    logging.basicConfig(level=logging.WARNING, format="Warning: %(message)s")
    # One script needs no spare sandboxes.
    settings = replace(target.settings, sandbox=replace(target.settings.sandbox, pool_size=0))
    service = Service(settings, target.download_transport)
    confirmed = service.needs_confirmation(arguments) and _person_agrees(str(arguments.code))
    return asyncio.run(_follow(service, arguments, confirmed))


def _person_agrees(code: str) -> bool:
    """Asked on the terminal and never on stdin, where a program could answer."""
    try:
        with open("/dev/tty", "w") as screen, open("/dev/tty", errors="replace") as keyboard:  # noqa: PTH123
            question = "Let this script delete, restore or change access? [y/N] "
            click.echo(f"{readable(code).rstrip()}\n\n{question}", file=screen, nl=False)
            return keyboard.readline().strip().lower() in ("y", "yes")
    except OSError:
        return False


async def _follow(service: Service, arguments: RunArguments, confirmed: bool) -> dict[str, Any]:
    interrupted = asyncio.Event()
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            asyncio.get_running_loop().add_signal_handler(number, interrupted.set)
    async with service:
        reply = await service.run(arguments.model_copy(update={"wait_ms": 0}), confirmed=confirmed)
        if reply.fields["status"] != "running":
            return reply.fields
        run_id = reply.fields["run_id"]
        cancelling = asyncio.create_task(_cancel_when(interrupted, service, run_id))
        progress = Progress()
        while reply.fields["status"] == "running":
            reply = await service.run(RunArguments(run_id=run_id), on_progress=progress.show)
        cancelling.cancel()
        return reply.fields


async def _cancel_when(interrupted: asyncio.Event, service: Service, run_id: str) -> None:
    await interrupted.wait()
    await service.run(RunArguments(run_id=run_id, cancel=True))

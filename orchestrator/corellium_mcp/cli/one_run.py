"""One run from a terminal: followed to its end, with progress, and cancelled cleanly by Ctrl-C."""

import asyncio
import logging
import signal
from dataclasses import replace
from typing import Any

from corellium_bridge._questions import Answer
from corellium_mcp.cli._terminal import open_terminal
from corellium_mcp.cli.output import Progress
from corellium_mcp.cli.target import Target
from corellium_mcp.runs._asking import Put
from corellium_mcp.runs._wording import WAITING_FOR_ANSWER
from corellium_mcp.service import Service
from corellium_mcp.tools import RunArguments

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_to_end(target: Target, arguments: RunArguments) -> dict[str, Any]:
    """The final reply's fields."""
    logging.basicConfig(level=logging.WARNING, format="Warning: %(message)s")
    # One script needs no spare sandboxes.
    settings = replace(target.settings, sandbox=replace(target.settings.sandbox, pool_size=0))
    service = Service(settings, target.download_transport)
    with open_terminal() as terminal:
        asks = service.needs_confirmation(arguments)
        confirmed = terminal.confirm(str(arguments.code)) if terminal and asks else "cannot ask"
        return asyncio.run(_follow(service, arguments, confirmed, terminal.put if terminal else None))


async def _follow(
    service: Service, arguments: RunArguments, confirmed: Answer, put: Put | None
) -> dict[str, Any]:
    interrupted = asyncio.Event()
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            asyncio.get_running_loop().add_signal_handler(number, interrupted.set)
    async with service:
        reply = await service.run(arguments.model_copy(update={"wait_ms": 0}), confirmed=confirmed, put=put)
        if reply.fields["status"] != "running":
            return reply.fields
        run_id = reply.fields["run_id"]
        cancelling = asyncio.create_task(_cancel_when(interrupted, service, run_id))
        progress = Progress()

        async def report(seconds: float, message: str) -> None:
            if not message.startswith(WAITING_FOR_ANSWER):
                await progress.show(seconds, message)

        while reply.fields["status"] == "running":
            reply = await service.run(RunArguments(run_id=run_id), on_progress=report, put=put)
        cancelling.cancel()
        return reply.fields


async def _cancel_when(interrupted: asyncio.Event, service: Service, run_id: str) -> None:
    await interrupted.wait()
    await service.run(RunArguments(run_id=run_id, cancel=True))

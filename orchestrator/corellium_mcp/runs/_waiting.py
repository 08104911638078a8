"""One call's wait on a run: it reports progress, and carries the run's questions to the person."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator

from corellium_mcp.runs._asking import Put
from corellium_mcp.runs._life import Run
from corellium_mcp.runs.reply import RunReply

OnProgress = Callable[[float, str], Awaitable[None]]
"""Takes the seconds since the run began, and what it is doing."""

PROGRESS_SECONDS = 0.25
HEARTBEAT_SECONDS = 5


async def wait(run: Run, wait_ms: float, on_progress: OnProgress | None, put: Put | None) -> RunReply:
    """Raises what `put` raises."""
    reporting = asyncio.create_task(_report(run, on_progress)) if on_progress else None
    try:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(wait_ms / 1000) as limit:
                await (_show_until_finished(run, put, limit) if put else run.finished.wait())
        return await run.current()
    finally:
        if reporting is not None:
            reporting.cancel()


async def wait_as_owner(
    run: Run, wait_ms: float, on_progress: OnProgress | None, put: Put | None
) -> RunReply:
    try:
        return await wait(run, wait_ms, on_progress, put)
    except asyncio.CancelledError:
        run.cancel()
        raise


async def _show_until_finished(run: Run, put: Put, limit: asyncio.Timeout) -> None:
    while not run.finished.is_set():
        if question := run.desk.unshown:
            with _standing_still(limit):
                await run.desk.show(question, put)
        else:
            await run.desk.news.wait()


@contextlib.contextmanager
def _standing_still(limit: asyncio.Timeout) -> Iterator[None]:
    """A call that returned would take its question off the screen."""
    now = asyncio.get_running_loop().time
    left = (limit.when() or 0) - now()
    limit.reschedule(None)
    yield
    limit.reschedule(now() + left)


async def _report(run: Run, on_progress: OnProgress) -> None:
    said, said_at = "", 0.0
    while True:
        await asyncio.sleep(PROGRESS_SECONDS)
        if run.progress != said or run.seconds - said_at >= HEARTBEAT_SECONDS:
            said, said_at = run.progress, run.seconds
            await on_progress(round(said_at, 2), said)

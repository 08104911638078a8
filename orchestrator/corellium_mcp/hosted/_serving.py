"""One replica's life: listen, serve until a signal, drain, stop."""

import asyncio
import contextlib
import gc
import logging
import signal
import socket
from collections.abc import AsyncIterator, Iterator

import httpx
import uvicorn
from starlette.types import ASGIApp

from corellium_mcp._team import Team
from corellium_mcp.hosted._app import App
from corellium_mcp.hosted._endpoint import Endpoint
from corellium_mcp.hosted._upkeep import Upkeep
from corellium_mcp.runs._errors import CannotRun
from corellium_mcp.settings._team import Address
from corellium_mcp.settings.model import Settings
from corellium_mcp.telemetry._logs import json_logs
from corellium_mcp.telemetry._requests import ObservedRequests
from corellium_mcp.telemetry._traces import traces

logger = logging.getLogger(__name__)

# Longer than proxies keep an idle connection, or one would now and then send a call down a closing one.
_KEEP_ALIVE_SECONDS = 620


def serve(
    settings: Settings,
    listener: socket.socket,
    metrics: socket.socket | None,
    download_transport: httpx.AsyncBaseTransport | None,
    *,
    demo: bool,
) -> None:
    """Raises DatabaseError for a URL that cannot be read."""

    async def live() -> None:
        signals: asyncio.Queue[int] = asyncio.Queue()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
        async with Team(settings, download_transport, demo=demo) as team:
            await _serve(team, listener, metrics, signals)

    json_logs(settings)
    with traces():
        asyncio.run(live())


async def _serve(
    team: Team, listener: socket.socket, metrics: socket.socket | None, signals: asyncio.Queue[int]
) -> None:
    upkeep = Upkeep(team)
    endpoint = Endpoint(team, upkeep)
    app = ObservedRequests(App(team, upkeep, endpoint, _address(listener).port), upkeep.metrics)
    await _warm_up(team)
    async with contextlib.AsyncExitStack() as stack, endpoint.sessions.run():
        stack.callback(asyncio.create_task(upkeep.keep_up()).cancel)
        if metrics:
            await stack.enter_async_context(_listening(upkeep.metrics.app, metrics))
        await stack.enter_async_context(_listening(app, listener))
        places = {
            "url": team.settings.team.mcp_url,
            "address": _address(listener),
            "metrics": metrics and f"http://{_address(metrics)}/metrics",
        }
        logger.info("Listening", extra=places)
        await signals.get()
        # A second signal cuts the drain short.
        waits = [asyncio.create_task(upkeep.drain()), asyncio.create_task(signals.get())]
        for task in (await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED))[1]:
            task.cancel()
        await upkeep.finish()


async def _warm_up(team: Team) -> None:
    """Loading would hold up the first people's requests."""
    team.parts.warm_up()
    try:
        await team.parts.executor()
    except CannotRun as error:
        logger.error("No script can run. %s", error)
    await team.parts.search()
    gc.freeze()


@contextlib.asynccontextmanager
async def _listening(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    # asyncio leaves it off for such a socket, and each reply would wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,  # Every link is made from PUBLIC_URL.
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=1,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await serving


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would stop listening at once, and a drain needs to go on."""
        yield


def _address(listener: socket.socket) -> Address:
    return Address(*listener.getsockname()[:2])

"""How requests share connections. A lane connects on its first request, so these need no server."""

import asyncio
import ssl

import httpx
import pytest

from corellium_bridge.upstream import _connections as transport
from corellium_bridge.upstream._connections import UNPACED_LANES, Lanes

pytestmark = pytest.mark.anyio


@pytest.fixture
def lanes():
    return Lanes(httpx.URL("https://127.0.0.1:1"), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))


async def borrow(lanes, meanwhile):
    async with lanes.lend() as lane:
        await meanwhile()
        return lane


async def test_slow_requests_all_get_a_lane_of_their_own(lanes):
    all_under_way = asyncio.Barrier(100)
    async with asyncio.timeout(60):
        used = await asyncio.gather(*(borrow(lanes, all_under_way.wait) for _ in range(100)))
    assert len(set(used)) == 100


async def test_a_burst_of_quick_requests_reuses_lanes(lanes, monkeypatch):
    monkeypatch.setattr(transport, "OPENING_PACE_SECONDS", 60)
    used = await asyncio.gather(*(borrow(lanes, lambda: asyncio.sleep(0.001)) for _ in range(100)))
    assert len(set(used)) == UNPACED_LANES


async def test_a_request_cancelled_while_it_waits_gets_no_lane_and_holds_nobody_up(lanes, monkeypatch):
    monkeypatch.setattr(transport, "OPENING_PACE_SECONDS", 60)
    answered = asyncio.Event()
    requests = [asyncio.create_task(borrow(lanes, answered.wait)) for _ in range(UNPACED_LANES + 2)]
    await asyncio.sleep(0)
    requests[-2].cancel()
    answered.set()
    *holders, cancelled, last = await asyncio.gather(*requests, return_exceptions=True)
    assert isinstance(cancelled, asyncio.CancelledError)
    assert last in holders

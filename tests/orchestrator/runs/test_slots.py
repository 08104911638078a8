import asyncio

from corellium_mcp.runs._slots import Slots
from tests.support.virtual import on_virtual_clock


async def hold(slots, owner, seconds, starts):
    async with slots.taken_by(owner):
        starts.append((owner, asyncio.get_running_loop().time()))
        await asyncio.sleep(seconds)


@on_virtual_clock
async def test_a_flood_leaves_slots_free():
    slots, starts = Slots(4, 2), []
    await asyncio.gather(*(hold(slots, owner, 10, starts) for owner in "aaaaab"))
    assert starts == [("a", 0), ("a", 0), ("b", 0), ("a", 10), ("a", 10), ("a", 20)]


@on_virtual_clock
async def test_a_freed_slot_goes_to_whoever_holds_fewest():
    slots, starts = Slots(3, 2), []
    runs = [("a", 1), ("a", 9), ("b", 9), ("a", 9), ("b", 9), ("c", 1)]
    await asyncio.gather(*(hold(slots, *run, starts) for run in runs))
    assert starts[3:5] == [("c", 1), ("a", 2)]


@on_virtual_clock
async def test_no_slot_is_lost_to_a_cancel_before_or_just_at_its_turn():
    slots, starts = Slots(1, 1), []
    async with slots.taken_by("a"):
        early, late, last = (asyncio.create_task(hold(slots, owner, 1, starts)) for owner in "bcd")
        await asyncio.sleep(1)
        early.cancel()
        await asyncio.sleep(1)
    late.cancel()
    await last
    assert (starts, slots.running, slots.queued) == ([("d", 2)], 0, 0)

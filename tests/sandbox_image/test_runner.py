"""The runner's side of the protocol, against a scripted host."""

import asyncio
import json

import pytest

from tests.sandbox_image.host import pack, runner

pytestmark = pytest.mark.anyio


@pytest.fixture
async def host(tmp_path_factory):
    async with runner(tmp_path_factory.getbasetemp() / "deno-cache") as started:
        yield started


async def test_lines_logged_before_a_spin_arrive(host):
    await host.start(
        'for (let n = 0; n < 100; n++) console.log(n); console.log("x".repeat(9000)); while (true) {}'
    )
    lines = [(await host.receive())[0]["text"] for _ in range(101)]
    assert lines == [*map(str, range(100)), "x" * 9000]


async def test_a_spinning_script_ends_with_its_host(host):
    await host.start('console.log("spinning"); while (true) {}')
    await host.receive()
    for connection in host.connections:
        connection.transport.abort()
    assert await asyncio.wait_for(host.process.wait(), 30) == 0


async def test_a_flood_of_lines_of_all_sizes_keeps_its_order(host):
    await host.start('for (let n = 0; n < 3000; n++) console.log(`${n} `.padEnd(n % 97 ? 1900 : 70000, "x"))')
    numbers = [int((await host.receive())[0]["text"].split()[0]) for _ in range(3000)]
    assert numbers == list(range(3000))


@pytest.mark.parametrize(
    ("loop", "limit"),
    [('console.log("x".repeat(9999))', "log volume"), ('corellium.get("/a")', "calls under way")],
)
async def test_an_endless_flood_ends_the_run(host, loop, limit):
    await host.start(f"while (true) {loop}")
    while (header := (await host.receive())[0])["op"] != "done":
        if "id" in header:
            await host.send({"id": header["id"], "type": "value"})
    assert limit in header["error"]


async def test_calls_overlap_up_to_a_bound_and_match_by_id(host):
    await host.start(
        "return await Promise.all(Array.from({ length: 200 }, (_, n) => corellium.get(`/${n}`)))"
    )
    for count in (128, 72):
        calls = [(await host.receive())[0] for _ in range(count)]
        # The pong comes behind whatever was sent, so anything more would be waiting by now.
        await (await host.socket.ping())
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(host.socket.recv(), 0.01)
        for call in reversed(calls):
            await host.send({"id": call["id"], "type": "json"}, call["path"][1:].encode())
    assert json.loads((await host.receive())[1]) == list(range(200))


@pytest.mark.parametrize("size", [100, 65_535, 3_000_000])
async def test_frames_of_each_length_in_fragments(host, size):
    await host.start('return await corellium.get("/a")')
    message = pack({"id": (await host.receive())[0]["id"], "type": "text"}, "é".encode() * size)
    await host.socket.send([message[:3], message[3:-1], b"", message[-1:]])
    assert json.loads((await host.receive())[1]) == "é" * size


async def test_a_call_over_the_frame_size_fails_alone(host):
    code = 'return await corellium.post("/a", { text: "é".repeat(3000) }).catch((error) => error.kind)'
    await host.start(code, maxFrameBytes=5000)
    assert await host.receive() == ({"op": "done"}, b'"limit"')

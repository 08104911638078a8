"""A scripted host for the runner, for what a real bridge would never do or cannot show."""

import asyncio
import json
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import deno
from websockets.asyncio.server import ServerConnection, unix_serve

IMAGE = Path(__file__).parents[2] / "sandbox-image"


def pack(header, payload=b""):
    text = json.dumps(header).encode()
    return len(text).to_bytes(4, "big") + text + payload


class Runner:
    def __init__(self, process, socket, connections):
        self.process, self.socket, self.connections = process, socket, connections

    async def send(self, header, payload=b""):
        await self.socket.send(pack(header, payload))

    async def receive(self):
        message = await asyncio.wait_for(self.socket.recv(), 60)
        end = 4 + int.from_bytes(message[:4], "big")
        return json.loads(message[4:end]), message[end:]

    async def start(self, code, **fields):
        await self.send({"op": "run", "code": code, "dryRun": False, "api": {}, **fields})


@asynccontextmanager
async def runner(cache):
    """A runner that has said `ready`. `cache` is a DENO_DIR that tests may share."""
    session = asyncio.get_running_loop().create_future()

    connections = []

    class Tracked(ServerConnection):
        def connection_made(self, transport):
            super().connection_made(transport)
            connections.append(self)

    async def accept(socket):
        session.set_result(socket)
        await socket.wait_closed()

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        path = f"{folder}/bridge.sock"
        async with unix_serve(
            accept, path, max_size=None, open_timeout=None, close_timeout=0, create_connection=Tracked
        ):
            process = await asyncio.create_subprocess_exec(
                *(deno.find_deno_bin(), "run", "--no-config", "--no-prompt", f"--allow-net=unix:{path}"),
                *(
                    f"--allow-read={folder},{IMAGE}",
                    f"--allow-write={folder}",
                    IMAGE / "main.ts",
                    path,
                    folder,
                ),
                env={"DENO_DIR": str(cache), "DENO_NO_UPDATE_CHECK": "1"},
            )
            try:
                started = Runner(process, await asyncio.wait_for(session, 60), connections)
                assert (await started.receive())[0] == {"op": "ready"}
                yield started
            finally:
                if process.returncode is None:
                    process.kill()
                await process.wait()

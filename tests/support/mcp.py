"""The real server over stdio, driven by the official client."""

import contextlib
import json
import os
import sys

from mcp import Client, StdioServerParameters


class Connection:
    def __init__(self, client):
        self.mcp = client

    async def call(self, code=None, **arguments):
        """The whole MCP result, images included."""
        if code is not None:
            arguments["code"] = code
        return await self.mcp.call_tool("corellium_run", arguments)

    async def run(self, code=None, **arguments):
        return json.loads((await self.call(code, **arguments)).content[0].text)

    async def result(self, code, **arguments):
        """The result of a script that must succeed."""
        reply = await self.run(code, **arguments)
        assert reply["ok"], reply
        return reply["result"]

    async def search(self, query, **arguments):
        return (await self.mcp.call_tool("corellium_search", {"query": query, **arguments})).content[0].text


def server_environment(tenant, folder, level="process", **settings):
    """`tenant` has origin, token and ca_bundle. Settings go without their prefix, and None unsets one."""
    values = {"SANDBOX": level, "STATE_DIR": folder / "state", "POOL_SIZE": 1}
    if tenant is not None:
        values |= {"API_HOST": tenant.origin, "API_TOKEN": tenant.token, "CA_BUNDLE": tenant.ca_bundle}
    values |= {name.upper(): value for name, value in settings.items()}
    inherited = {name: os.environ[name] for name in ("DOCKER_HOST", "TMPDIR") if name in os.environ}
    return inherited | {
        f"CORELLIUM_{name}": str(value) for name, value in values.items() if value is not None
    }


@contextlib.asynccontextmanager
async def connect(tenant, folder, level="process", *, env=None, args=("serve",), client=None, **settings):
    """`folder` is the working folder. `env` adds raw variables, and `client` holds options for `mcp.Client`."""
    parameters = StdioServerParameters(
        command=sys.executable,
        args=["-m", "corellium_mcp", *args],
        env=server_environment(tenant, folder, level, **settings) | (env or {}),
        cwd=folder,
    )
    async with Client(parameters, **(client or {})) as connected:
        yield Connection(connected)

"""The MCP client that plays the model's part in the demo."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.types import TextContent


class DemoClient:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def tool_names(self) -> list[str]:
        return [tool.name for tool in (await self._client.list_tools()).tools]

    async def search(self, query: str) -> str:
        return await self._call("corellium_search", query=query, detail="name", limit=3)

    async def run(self, code: str) -> dict[str, Any]:
        reply: dict[str, Any] = json.loads(await self._call("corellium_run", code=code))
        while reply["status"] == "running":
            reply = json.loads(await self._call("corellium_run", run_id=reply["run_id"]))
        return reply

    async def _call(self, tool: str, **arguments: object) -> str:
        result = await self._client.call_tool(tool, arguments)
        return next(block.text for block in result.content if isinstance(block, TextContent))


@asynccontextmanager
async def connect(argv: list[str], env: dict[str, str]) -> AsyncIterator[DemoClient]:
    async with Client(StdioServerParameters(command=argv[0], args=argv[1:], env=env)) as client:
        yield DemoClient(client)

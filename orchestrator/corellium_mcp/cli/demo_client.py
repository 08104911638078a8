"""The MCP client that plays the model's part in the demo."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import click
from mcp import Client, MCPError, StdioServerParameters
from mcp.types import TextContent

from corellium_mcp.cli.output import Progress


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
        display = Progress(indent="   ")

        async def report(progress: float, total: float | None, message: str | None) -> None:
            await display.show(progress, message or "")

        result = await self._client.call_tool(tool, arguments, progress_callback=report)
        return next(block.text for block in result.content if isinstance(block, TextContent))


@asynccontextmanager
async def connect(argv: list[str], env: dict[str, str]) -> AsyncIterator[DemoClient]:
    try:
        async with Client(StdioServerParameters(command=argv[0], args=argv[1:], env=env)) as client:
            yield DemoClient(client)
    except ExceptionGroup as group:
        # The client wraps whatever was raised, even a closed pipe, in one group for each of its layers.
        cause: Exception = group
        while isinstance(cause, ExceptionGroup):
            cause = cause.exceptions[0]
        if isinstance(cause, MCPError):
            raise click.ClickException(f"The server failed: {cause}. Its output is above.") from None
        raise cause from None

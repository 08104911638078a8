"""The two tools, through a connected client."""

import json
from typing import Any

from mcp import Client
from mcp.types import TextContent

from corellium_eval.errors import EvalError


class Caller:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def call(self, **arguments: object) -> dict[str, Any]:
        result = await self._client.call_tool("corellium_run", arguments)
        text = next(block.text for block in result.content if isinstance(block, TextContent))
        reply: dict[str, Any] = json.loads(text)
        return reply

    async def search(self, query: str) -> None:
        if (await self._client.call_tool("corellium_search", {"query": query})).is_error:
            raise EvalError(f"The search for {query!r} failed.")

    async def finish(self, reply: dict[str, Any]) -> dict[str, Any]:
        while reply["status"] == "running":
            reply = await self.call(run_id=reply["run_id"])
        return reply

    async def result_of(self, code: str) -> Any:
        reply = await self.finish(await self.call(code=code))
        if not reply["ok"]:
            raise EvalError(f"A script failed: {reply['error']}")
        return reply["result"]

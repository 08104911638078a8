"""Whether a request's reply reached its client, as far as a server can tell."""

import asyncio
from typing import Literal

from starlette.types import ASGIApp, Message, Receive, Scope, Send

Fate = Literal["delivered", "unfinished", "cancelled", "broken"]
"""`unfinished`: something was delivered, such as a question, but not the run's reply."""


class Delivery:
    def __init__(self) -> None:
        self.fate: asyncio.Future[Fate] = asyncio.get_running_loop().create_future()
        self.expected: Fate | None = None
        """Set when the reply is ready. It becomes the fate if the next bytes leave on a stream that holds."""

    def close(self, fate: Fate) -> None:
        """The first stands."""
        if not self.fate.done():
            self.fate.set_result(fate)

    async def watch(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        async def watched_receive() -> Message:
            if (message := await receive())["type"] == "http.disconnect":
                self.close("broken")
            return message

        async def watched_send(message: Message) -> None:
            await send(message)
            if self.expected and message.get("body"):
                self.close(self.expected)

        try:
            await app(scope, watched_receive, watched_send)
        finally:
            self.close("broken")

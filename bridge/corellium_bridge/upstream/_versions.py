"""Tells a tenant that lacks API v3 from one that refused a call."""

import asyncio

from corellium_bridge.errors import CallError
from corellium_bridge.upstream._client import Upstream
from corellium_spec._kinds import V3_PROBE
from corellium_spec.model import Operation

# What an older tenant says to an unknown route is unconfirmed. A 200 that fails is a page in place of JSON.
_UNKNOWN_ROUTE = (200, 403, 404, 405, 501)


class Versions:
    """One run's knowledge. It asks only after a failure, with one read."""

    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._lacks_v3: bool | None = None
        self._asking = asyncio.Lock()

    async def explained(self, operation: Operation, error: CallError) -> CallError:
        if not operation.is_v3 or error.status not in _UNKNOWN_ROUTE or not await self._probe():
            return error
        way = (
            f"Use {operation.twin}, whose fields may differ." if operation.twin else "v1 has nothing like it."
        )
        return CallError(
            f"This tenant does not serve API v3: it answered {error.status} to {operation.key}, and has no "
            f"{V3_PROBE}. Nothing was sent again. {way}",
            kind="tenant",
            status=error.status,
            body=error.body,
        )

    async def _probe(self) -> bool:
        async with self._asking:
            if self._lacks_v3 is None:
                try:
                    answer = await self._upstream.fetch_json("GET", V3_PROBE)
                    self._lacks_v3 = not (isinstance(answer, dict) and "productVersion" in answer)
                except CallError as error:
                    self._lacks_v3 = True if error.status in _UNKNOWN_ROUTE else None
            return bool(self._lacks_v3)

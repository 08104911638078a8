"""Each HTTP request becomes one log line and one measurement, and each MCP operation one measurement."""

import asyncio
import logging
import time
from http import HTTPMethod
from typing import Any

from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS, CallToolResult
from mcp_types.methods import SPEC_CLIENT_METHODS, SPEC_CLIENT_NOTIFICATION_METHODS
from pydantic import ValidationError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from corellium_mcp.telemetry._metrics import Metrics
from corellium_mcp.tools import RUN, SEARCH

logger = logging.getLogger(__name__)

OTHER = "_OTHER"
"""OpenTelemetry's word for a value that the client made up."""
TOOLS = (SEARCH.name, RUN.name)
MCP_METHODS = SPEC_CLIENT_METHODS | SPEC_CLIENT_NOTIFICATION_METHODS
# As nginx has it: the client left before any answer.
_UNANSWERED = 499


class ObservedRequests:
    """The outermost ASGI app. It names the route's template and never the path, which may hold a secret.

    Whoever learns who is asking sets `request.state.person`, and whoever refuses may set `request.state.refusal`.
    """

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        scope.setdefault("state", {})
        began, status = time.perf_counter(), _UNANSWERED

        async def watching(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
            await send(message)

        try:
            await self._app(scope, receive, watching)
        except Exception:
            status = 500
            raise
        finally:
            self._report(scope, status, time.perf_counter() - began)

    def _report(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else OTHER
        route = getattr(scope.get("route"), "path_format", "").removeprefix("/{path}") or OTHER
        self._metrics.request_ended(method, route, status, seconds)
        fields = {"method": method, "route": route, "status": status, "seconds": round(seconds, 4)}
        if person := scope["state"].get("person"):
            fields |= person.names
        if refusal := scope["state"].get("refusal"):
            fields["refusal"] = refusal
        logger.info("Request", extra={"fields": fields})


class ObservedOperations:
    """For `Server.middleware`."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics

    async def __call__(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
        began, error = time.perf_counter(), ""
        try:
            result = await call_next(ctx)
        except BaseException as raised:
            error = _error_type(raised)
            raise
        else:
            match result:
                case CallToolResult(is_error=True) | {"isError": True}:
                    error = "tool_error"
            return result
        finally:
            tool = ""
            if ctx.method == "tools/call":
                tool = name if (name := (ctx.params or {}).get("name")) in TOOLS else OTHER
            method = ctx.method if ctx.method in MCP_METHODS else OTHER
            self._metrics.operation_ended(method, tool, error, time.perf_counter() - began)


def _error_type(error: BaseException) -> str:
    """As the SDK's span has it."""
    match error:
        case MCPError():
            return str(error.error.code)
        case ValidationError():
            return str(INVALID_PARAMS)
        case asyncio.CancelledError():
            return "cancelled"
    return type(error).__qualname__

"""The service's routes, and the Host and Origin that a request must have."""

from urllib.parse import urlsplit

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from corellium_mcp._team import Team
from corellium_mcp.hosted._upkeep import Upkeep
from corellium_mcp.settings._team import is_loopback
from corellium_mcp.sso._bearer import metadata_routes
from corellium_mcp.web._app import pages

# A cluster's probes come by the pod's address.
_PROBES = ("/healthz", "/readyz")
_MCP = ("/mcp", "/mcp/")


class App:
    def __init__(self, team: Team, upkeep: Upkeep, endpoint: ASGIApp, port: int) -> None:
        settings = team.settings.team
        self._upkeep = upkeep
        self._public_url = settings.public_url
        routes: list[BaseRoute] = [
            *(Route(path, endpoint) for path in _MCP),
            Route("/healthz", _alive),
            Route("/readyz", self._ready),
            Route("/", self._wrong_url, methods=["POST"]),
            *(metadata_routes(settings) if settings.issuer else ()),
            *team.storage.routes(),
            *([Mount("/", pages(team))] if settings.has_pages else ()),
        ]
        self._router = Router(routes, redirect_slashes=False)
        public = urlsplit(settings.public_url)
        # A proxy on this machine may name the address that it dials. No page of another site can.
        own = [f"{host}:{port}" for host in ("127.0.0.1", "localhost", "[::1]")]
        hosts = [public.netloc, *own, *([] if public.port else [f"{public.netloc}:443"])]
        origins = [
            settings.public_url,
            *(f"http://{host}" for host in own if is_loopback(public.hostname or "")),
        ]
        rules = TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
        self._mcp_check = TransportSecurityMiddleware(rules)
        self._host_check = TransportSecurityMiddleware(rules.model_copy(update={"validate_origin": False}))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, is_mcp = Request(scope), scope["path"] in _MCP
        check = self._mcp_check if is_mcp else self._host_check
        if scope["path"] not in _PROBES and (refusal := await check.validate_request(request)):
            request.state.refusal = f"{bytes(refusal.body).decode()}. This service is {self._public_url}."
            await PlainTextResponse(request.state.refusal, refusal.status_code)(scope, receive, send)
        elif is_mcp and request.method == "GET":  # Such a stream never ends.
            await self._router(scope, receive, send)
        else:
            with self._upkeep.answering():
                await self._router(scope, receive, send)

    async def _ready(self, request: Request) -> Response:
        checks = await self._upkeep.readiness()
        is_ready = set(checks.values()) == {"ok"}
        return JSONResponse({"ready": is_ready, **checks}, 200 if is_ready else 503)

    async def _wrong_url(self, request: Request) -> Response:
        return PlainTextResponse(f"The MCP URL is {self._public_url}/mcp.", 404)


async def _alive(request: Request) -> Response:
    return JSONResponse({"alive": True})

"""`/mcp`: who is calling, and then the SDK's Streamable HTTP."""

import logging

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from corellium_bridge._storing import Store
from corellium_mcp._calls import Calls
from corellium_mcp._team import Team
from corellium_mcp.accounts._people import NotAdmitted
from corellium_mcp.hosted._delivery import Delivery
from corellium_mcp.hosted._personal import PersonalCalls
from corellium_mcp.hosted._upkeep import Upkeep
from corellium_mcp.server import Context, _Handlers, _server_of
from corellium_mcp.sso._bearer import Verifier, challenge
from corellium_mcp.sso._errors import BadToken, ProviderError
from corellium_mcp.telemetry._requests import ObservedOperations

logger = logging.getLogger(__name__)


class Endpoint:
    def __init__(self, team: Team, upkeep: Upkeep) -> None:
        self._team = team
        self._metrics = upkeep.metrics
        self._verifier = Verifier(team.provider, team.settings.team) if team.provider else None
        server = _server_of(_PersonalHandlers(team, upkeep))
        server.middleware.append(ObservedOperations(upkeep.metrics))
        # A session of the earlier protocol lives in one process. Without one, its client is never asked.
        self.sessions = StreamableHTTPSessionManager(
            server, stateless=team.settings.team.database_url is not None
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        if refusal := await self._admit(request):
            await refusal(scope, receive, send)
        else:
            delivery = request.state.delivery = Delivery()
            await delivery.watch(self.sessions.handle_request, scope, receive, send)

    async def _admit(self, request: Request) -> Response | None:
        team = self._team
        if self._verifier is None:
            request.state.person = team.people.demo_person
            return None
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            headers = {"WWW-Authenticate": challenge(team.settings.team)}
            return _refusal(request, 401, "unauthorized", "Sign in, and send the bearer token.", headers)
        try:
            access = await self._verifier.check(token.strip())
            request.state.person = team.people.admit(access.claims or {}, access.client_id)
        except BadToken as error:
            self._metrics.sign_in_refused("token")
            headers = {"WWW-Authenticate": challenge(team.settings.team, error)}
            return _refusal(request, 401, "invalid_token", str(error), headers)
        except NotAdmitted as error:
            self._metrics.sign_in_refused("group")
            return _refusal(request, 403, "access_denied", f"{error} The subject is {access.subject!r}.")
        except ProviderError as error:
            logger.error("A bearer token could not be checked. %s", error)
            reason = "The sign-in provider cannot be reached. Try again shortly."
            return _refusal(request, 503, "temporarily_unavailable", reason, {"Retry-After": "5"})
        # The SDK binds a session to this subject.
        request.scope["user"] = AuthenticatedUser(
            access.model_copy(update={"subject": request.state.person.id})
        )
        return None


class _PersonalHandlers(_Handlers):
    def __init__(self, team: Team, upkeep: Upkeep) -> None:
        super().__init__()
        self._team = team
        self._upkeep = upkeep

    def _calls(self, context: Context) -> Calls:
        assert isinstance(context.request, Request)
        state = context.request.state
        return PersonalCalls(self._team, self._upkeep, state.person, state.delivery)

    def _store(self, context: Context) -> Store:
        assert isinstance(context.request, Request)
        return self._team.storage.store_of(context.request.state.person)


def _refusal(
    request: Request, status: int, error: str, reason: str, headers: dict[str, str] | None = None
) -> Response:
    request.state.refusal = reason
    return JSONResponse({"error": error, "error_description": reason}, status, headers)

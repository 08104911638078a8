"""The one way to a page: a person who is signed in and admitted, and for a post, a form of our own."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import quote

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from corellium_mcp._team import Team
from corellium_mcp.accounts._person import Person
from corellium_mcp.web._errors import Refusal
from corellium_mcp.web._forms import Form, checked_form
from corellium_mcp.web._rendering import Viewer, render
from corellium_mcp.web._sign_in import SignIn


@dataclass(frozen=True)
class Visit:
    team: Team
    request: Request
    person: Person
    form: Form

    def show(self, template: str, status: int = 200, **values: object) -> Response:
        return render(template, status, self.request.state.viewer, **values)


Page = Callable[[Visit], Awaitable[Response]]


class Door:
    def __init__(self, team: Team) -> None:
        self._team = team
        self.sign_in = SignIn(team, team.provider) if team.provider else None
        self._demo_csrf = secrets.token_hex()

    def route(self, method: str, path: str, page: Page) -> Route:
        async def endpoint(request: Request) -> Response:
            return await self._enter(request, page)

        return Route(path, endpoint, methods=[method])

    async def _enter(self, request: Request, page: Page) -> Response:
        team, is_post = self._team, request.method == "POST"
        if self.sign_in is None:
            person, csrf = team.people.demo_person, self._demo_csrf
        elif session := await self.sign_in.sessions.find(request):
            person, csrf = self.sign_in.admit(session.claims), session.csrf
        elif is_post:
            raise Refusal(403, "Nothing was done", "You are no longer signed in.", ("Sign in", "/"))
        else:
            return await self.sign_in.start(_address_of(request))
        request.state.person = person
        request.state.viewer = Viewer(person, csrf, is_signed_in=self.sign_in is not None)
        origin = team.settings.team.public_url
        form = await checked_form(request, origin, csrf) if is_post else Form(QueryParams())
        return await page(Visit(team, request, person, form))


def _address_of(request: Request) -> str:
    query = str(request.query_params)
    return quote(request.scope["path"]) + (f"?{query}" if query else "")

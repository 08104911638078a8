"""Where a person enters their own Corellium token. No page ever holds it."""

from starlette.responses import RedirectResponse, Response

from corellium_mcp._team import TokenRefused
from corellium_mcp.web._errors import Refusal
from corellium_mcp.web._visits import Visit


async def show(visit: Visit) -> Response:
    meant = visit.request.query_params.get("for")
    if meant is not None and meant != visit.person.id[:12]:
        raise Refusal(
            403,
            "This link is for somebody else",
            f"You are signed in as {visit.person.name}, and the run that gave this link is another account's. "
            "A token entered here would not help it. If the run is yours, sign in with the account that your "
            "MCP client uses.",
            ("Sign in with another account", "/sign-in") if visit.team.provider else ("My token", "/token"),
        )
    return await _page(visit)


async def enter(visit: Visit) -> Response:
    if visit.person.group.token_file:
        return await _page(visit, 409, "Your group shares a token, so one of your own would not be used.")
    try:
        await visit.team.enrol(visit.person, visit.form.fields.get("token", ""))
    except TokenRefused as error:
        return await _page(visit, 400, str(error))
    return RedirectResponse("/token", 303)


async def remove(visit: Visit) -> Response:
    await visit.team.remove_token(visit.person)
    return RedirectResponse("/token", 303)


async def _page(visit: Visit, status: int = 200, problem: str | None = None) -> Response:
    team = visit.team
    return visit.show(
        "token.html",
        status,
        problem=problem,
        entered=await team.tokens.entered(visit.person.id),
        tenant=team.settings.tenant and team.settings.tenant.origin,
        is_demo=team.is_demo,
    )

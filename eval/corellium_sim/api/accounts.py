"""Logins, users, teams, roles, web player sessions, the activity log, and what the tenant says of itself."""

import math
import secrets
from pathlib import Path

from starlette.responses import JSONResponse, Response

from corellium_sim.api.routing import Call, find, route
from corellium_sim.device import SNAPSHOT_LIMIT
from corellium_sim.errors import Json, Refusal, conflict, not_modelled, user_error
from corellium_sim.world import iso

_LOGIN_SECONDS = 6 * 3600
_ROLE = "/v1/roles/projects/{projectId}/%s/roles/{roleId}"


@route("GET /openapi.json", public=True)
def openapi(call: Call) -> Response:
    document = call.tenant.openapi
    if document is None:
        raise not_modelled("/api/openapi.json unless it is given a document")
    if isinstance(document, Path):
        return Response(document.read_bytes(), media_type="application/json")
    return JSONResponse(document)


@route("GET /v1/ready", public=True)
def ready(call: Call) -> None:
    """Answering at all is the answer."""


@route("GET /v1/config", public=True)
def config(call: Call) -> Json:
    sentry = f"https://{call.tenant.world.digest('sentry')[:32]}@errors.example.com/1"
    return {
        "version": "7.11.0-simulated",
        "onSite": False,
        "snapshotLimit": SNAPSHOT_LIMIT,
        "sentryUrl": sentry,
    }


@route("POST /v1/auth/login", public=True)
@route("POST /v1/tokens", public=True)
def log_in(call: Call) -> Json:
    given = str(call.body.get("apiToken"))
    if given in call.tenant.logins or (user := call.tenant.user_of(given)) is None:
        raise Refusal(403, "PermissionDenied", "Invalid API token")
    token, expiry = (
        f"eyJhbGciOiJub25lIn0.{secrets.token_hex(24)}.sim",
        call.tenant.world.now() + _LOGIN_SECONDS,
    )
    call.tenant.add_login(token, user, expiry)
    return {"token": token, "expiration": iso(expiry)}


def _user(call: Call) -> Json:
    return find(call.tenant.users, call.params["userId"], "User")


def _team(call: Call) -> Json:
    return find(call.tenant.teams, call.params["teamId"], "Team")


@route("POST /v1/users")
def create_user(call: Call) -> Json:
    email = call.optional("email", str) or call.required("name", str)
    if any(user["email"] == email for user in call.tenant.users.values()):
        raise conflict(f"The user {email} already exists")
    label, administrator = call.optional("label", str) or email, bool(call.optional("administrator", bool))
    return {"id": call.tenant.add_user(email, label, administrator)["id"]}


@route("PATCH /v1/users/{userId}")
def update_user(call: Call) -> Response:
    user = _user(call)
    user.update({name: call.optional(name, str) or user[name] for name in ("name", "label")})
    return Response()


@route("DELETE /v1/users/{userId}")
def delete_user(call: Call) -> Response:
    tenant, identifier = call.tenant, _user(call)["id"]
    del tenant.users[identifier]
    tenant.roles = [role for role in tenant.roles if role.get("user") != identifier]
    for team in tenant.teams.values():
        team["members"] = [member for member in team["members"] if member != identifier]
    return Response()


@route("GET /v1/teams")
def list_teams(call: Call) -> list[Json]:
    users = call.tenant.users
    everyone: Json = {"id": "all-users", "label": "All Users", "members": list(users)}
    return [
        {"id": team["id"], "label": team["label"], "users": [users[member] for member in team["members"]]}
        for team in (everyone, *call.tenant.teams.values())
    ]


@route("POST /v1/teams")
def create_team(call: Call) -> Json:
    return {"id": call.tenant.add_team(call.required("name", str))["id"]}


@route("PATCH /v1/teams/{teamId}")
def rename_team(call: Call) -> None:
    _team(call)["label"] = call.required("name", str)


@route("DELETE /v1/teams/{teamId}")
def delete_team(call: Call) -> None:
    identifier = _team(call)["id"]
    del call.tenant.teams[identifier]
    call.tenant.roles = [role for role in call.tenant.roles if role.get("team") != identifier]


@route("PUT /v1/teams/{teamId}/users/{userId}")
def add_member(call: Call) -> None:
    remove_member(call)
    _team(call)["members"].append(_user(call)["id"])


@route("DELETE /v1/teams/{teamId}/users/{userId}")
def remove_member(call: Call) -> None:
    team, user = _team(call), _user(call)
    team["members"] = [member for member in team["members"] if member != user["id"]]


def _role(call: Call) -> Json:
    if call.params["roleId"] not in ("admin", "_member_"):
        raise user_error("The role must be admin or _member_", "roleId")
    holder = {"user": _user(call)["id"]} if "userId" in call.params else {"team": _team(call)["id"]}
    return {"role": call.params["roleId"], "project": call.project.id, **holder}


@route("GET /v1/roles")
def list_roles(call: Call) -> list[Json]:
    return call.tenant.roles


@route("PUT " + _ROLE % "users/{userId}")
@route("PUT " + _ROLE % "teams/{teamId}")
def grant_role(call: Call) -> Response:
    revoke_role(call)
    call.tenant.roles.append(_role(call))
    return Response()


@route("DELETE " + _ROLE % "users/{userId}")
@route("DELETE " + _ROLE % "teams/{teamId}")
def revoke_role(call: Call) -> Response:
    revoked = _role(call)
    call.tenant.roles = [role for role in call.tenant.roles if role != revoked]
    return Response()


@route("GET /v1/activity")
def list_activity(call: Call) -> Json:
    columns = {"instance": "instanceId", "project": "projectId", "actor": "actor"}
    query, limit, page = call.query, max(1, call.count("limit", 25)), max(1, call.count("page", 1))
    entries = [
        entry
        for entry in reversed(call.tenant.activity)
        if all(query.get(name) in (None, entry[column]) for name, column in columns.items())
        and query.get("search", "") in entry["event"]
        and query.get("from", "") <= entry["createdAt"] <= query.get("to", "9999")
    ]
    pages = {"currentPage": page, "totalPages": math.ceil(len(entries) / limit), "itemsPerPage": limit}
    return {
        "data": entries[(page - 1) * limit :][:limit],
        "pagination": {**pages, "totalItems": len(entries)},
    }


@route("POST /v1/webplayer")
def create_web_player(call: Call) -> Json:
    tenant = call.tenant
    device = find(tenant.devices, call.required("instanceId", str), "Instance")
    if call.required("projectId", str) != device.project:
        raise user_error("The instance is not in that project", "projectId")
    call.required("features", dict)
    expiry = tenant.world.now() + call.required("expiresIn", int)
    identifier = tenant.world.new_id("webplayer", device.id)
    tenant.web_players[identifier] = {
        "identifier": identifier,
        "instanceId": device.id,
        "projectId": device.project,
        "token": f"eyJhbGciOiJub25lIn0.{tenant.world.digest(identifier)}.sim",
        "expiration": int(expiry),
    }
    return tenant.web_players[identifier]


@route("GET /v1/webplayer")
def list_web_players(call: Call) -> list[Json]:
    return list(call.tenant.web_players.values())


@route("GET /v1/webplayer/allowedDomains")
def allowed_domains(call: Call) -> Json:
    return {"allowedDomains": ["example.com"]}


@route("GET /v1/webplayer/{sessionId}")
def get_web_player(call: Call) -> list[Json]:
    return [find(call.tenant.web_players, call.params["sessionId"], "Session")]


@route("DELETE /v1/webplayer/{sessionId}")
def delete_web_player(call: Call) -> list[str]:
    identifier: str = get_web_player(call)[0]["identifier"]
    del call.tenant.web_players[identifier]
    return [identifier]

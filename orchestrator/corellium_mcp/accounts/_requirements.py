"""What the shared service needs before it lets anybody in."""

from urllib.parse import urlsplit

from corellium_mcp.accounts._access_file import read_groups
from corellium_mcp.settings._team import is_loopback
from corellium_mcp.settings.model import Settings
from corellium_mcp.settings.values import BadValue


def startup_problems(settings: Settings, *, demo: bool) -> list[str]:
    """Each with the way forward."""
    team = settings.team
    if settings.problem:
        return settings.problem.splitlines()
    is_private = is_loopback(urlsplit(team.public_url).hostname or "localhost")
    if demo and is_private and not (team.issuer or team.access_file):
        return []
    missing = {
        "PUBLIC_URL": (
            team.public_url,
            "the address that people use, such as https://corellium-mcp.example.com",
        ),
        "OIDC_ISSUER": (team.issuer, "your sign-in provider's issuer. Only --demo on loopback needs none"),
        "ACCESS_FILE": (
            team.access_file,
            "a file that lists the groups that may come in: see docs/service.md",
        ),
        "SECRET_KEY": (
            team.secret_key or not team.client_id,
            "what `openssl rand -hex 32` prints, for the pages",
        ),
    }
    problems = [f"Set CORELLIUM_{name} to {what}." for name, (value, what) in missing.items() if not value]
    try:
        groups = read_groups(team.access_file, settings.bridge.ceiling) if team.access_file else []
    except BadValue as error:
        return [*problems, f"{team.access_file} {error}"]
    if not team.client_id:
        problems += [
            f"The group {group.name!r} approves on the pages only, and there are none. Set CORELLIUM_OIDC_CLIENT_ID."
            for group in groups
            if group.approvals == "page"
        ]
    return problems

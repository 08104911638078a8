"""`doctor`: check the set-up."""

import asyncio
import os
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from corellium_mcp.cli.options import current_settings, env_file, env_file_option, json_option
from corellium_mcp.cli.output import count, note, print_check, print_json
from corellium_mcp.settings._gathering import gather
from corellium_mcp.settings.load import working_folder
from corellium_mcp.settings.model import Settings
from corellium_mcp.settings.names import TOKEN_NAMES

if TYPE_CHECKING:
    from corellium_mcp.sandbox.diagnosis import Finding


@click.command("doctor")
@click.option("--http", is_flag=True, help="Check the shared service, `serve --http`.")
@json_option
@env_file_option
def command(as_json: bool, http: bool = False) -> None:
    """Check the set-up, and say how to fix what is wrong.

    It checks the settings, the folders, search, the tenant and its token, the API's drift, Docker, gVisor,
    the image, and a real round trip through the sandbox with its limits. It changes nothing, and exits
    with 1 if a check fails.

    With --http it also checks the public URL, the sign-in provider, each group, the database and the stored
    tokens, and writes and removes one object in S3. That is the default where CORELLIUM_PUBLIC_URL or
    CORELLIUM_OIDC_ISSUER is set, and no token is.
    """
    if not http and (http := _is_for_the_service()):
        note("These are a shared service's settings, so they are checked as with --http.")
    findings = asyncio.run(_examine(current_settings(quiet=True, shared=http), show=not as_json, http=http))
    statuses = [finding.status for finding in findings]
    if as_json:
        print_json({"ok": "fail" not in statuses, "checks": [asdict(finding) for finding in findings]})
    else:
        click.echo(
            f"\n{statuses.count('ok')} passed, {statuses.count('fail')} failed, "
            f"{count(statuses.count('warn'), 'warning')}, {statuses.count('skip')} not checked."
        )
    if "fail" in statuses:
        raise SystemExit(1)


def _is_for_the_service() -> bool:
    given = gather(os.environ, working_folder(), env_file()).entries.keys()
    return given.isdisjoint(TOKEN_NAMES) and not given.isdisjoint(("PUBLIC_URL", "OIDC_ISSUER"))


async def _examine(settings: Settings, *, show: bool, http: bool) -> list["Finding"]:
    from corellium_mcp.doctor import examine
    from corellium_mcp.doctor._service import examine_service

    findings = []
    async for finding in (examine_service if http else examine)(settings):
        findings.append(finding)
        if show:
            print_check(finding.name, finding.status, finding.detail)
    return findings

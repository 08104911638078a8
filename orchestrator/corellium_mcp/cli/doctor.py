"""`doctor`: check the set-up."""

import asyncio
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from corellium_mcp.cli.options import current_settings, env_file_option, json_option
from corellium_mcp.cli.output import count, print_check, print_json
from corellium_mcp.settings.model import Settings

if TYPE_CHECKING:
    from corellium_mcp.sandbox.diagnosis import Finding


@click.command("doctor")
@json_option
@env_file_option
def command(as_json: bool) -> None:
    """Check the set-up, and say how to fix what is wrong.

    It checks the settings, the folders, search, the tenant and its token, the API's drift, Docker, gVisor,
    the image, and a real round trip through the sandbox with its limits. It changes nothing, and exits
    with 1 if a check fails.
    """
    findings = asyncio.run(_examine(current_settings(quiet=True), show=not as_json))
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


async def _examine(settings: Settings, *, show: bool) -> list["Finding"]:
    from corellium_mcp.doctor import examine

    findings = []
    async for finding in examine(settings):
        findings.append(finding)
        if show:
            print_check(finding.name, finding.status, finding.detail)
    return findings

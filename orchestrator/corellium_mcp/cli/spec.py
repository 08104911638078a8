"""`spec`: the catalog of operations."""

import asyncio
from pathlib import Path

import click

from corellium_mcp.cli.options import checked, checked_tenant, current_settings, env_file_option, json_option
from corellium_mcp.cli.output import count, note, one_line, print_json


@click.group("spec")
def command() -> None:
    """Pin your tenant's API spec, or print its TypeScript types."""


@command.command()
@click.option(
    "--file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Pin this saved OpenAPI document (JSON), for a tenant that does not serve its own.",
)
@json_option
@env_file_option
def pull(file: Path | None, as_json: bool) -> None:
    """Pin the tenant's /api/openapi.json.

    It reports the operations added and removed. Servers use the pin from their next start. A route that this
    release has not reviewed counts as destructive and as running code, unless it is a GET.
    """
    from corellium_bridge.errors import CallError
    from corellium_mcp.doctor.tenant import fetch_spec
    from corellium_spec.model import SpecError
    from corellium_spec.pinning import pin

    settings = current_settings()
    tenant = checked_tenant(settings)
    assert settings.pinned_spec, "a tenant has a host, and a host a pin"
    try:
        if file:
            document = _read_document(file)
        else:
            note(f"Fetching {tenant.origin}/api/openapi.json")
            document = asyncio.run(fetch_spec(tenant, settings.bridge.limits))
        drift = pin(document, settings.pinned_spec, secrets=[tenant.token])
    except (CallError, SpecError) as error:
        raise click.ClickException(f"{one_line(error)} Nothing was changed.") from None
    if as_json:
        print_json({"path": str(settings.pinned_spec), "added": drift.added, "removed": drift.removed})
        return
    for sign, keys in (("+", drift.added), ("-", drift.removed)):
        for key in keys:
            click.echo(f"{sign} {one_line(key)}")
    click.echo(f"{count(len(drift.added), 'operation')} added, {len(drift.removed)} removed.")
    click.echo(f"Pinned at {settings.pinned_spec}. Delete that file to go back to the built-in catalog.")


@command.command()
@click.option(
    "--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Write here, not to stdout."
)
@env_file_option
def types(output: Path | None) -> None:
    """Print corellium.d.ts, for completion in an editor."""
    from corellium_spec.catalog import load_catalog
    from corellium_spec.model import SpecError
    from corellium_spec.typescript import declarations

    try:
        text = declarations(load_catalog(checked(current_settings(need_tenant=False)).pinned_spec))
    except SpecError as error:
        raise click.ClickException(str(error)) from None
    if output:
        output.write_text(text, encoding="utf-8")
        note(f"Wrote {output}")
    else:
        click.echo(text, nl=False)


def _read_document(file: Path) -> object:
    from corellium_bridge import jsonio
    from corellium_mcp.settings.text import TextError, decode_text

    try:
        return jsonio.loads(decode_text(file.read_bytes()).encode())
    except TextError as error:
        raise click.ClickException(f"{file} {error}") from None
    except ValueError as error:
        raise click.ClickException(f"{file} is not JSON: {error}.") from None

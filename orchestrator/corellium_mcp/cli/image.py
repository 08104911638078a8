"""`image`: the sandbox's container image."""

import click

from corellium_mcp.cli.options import checked, current_settings, env_file_option, json_option
from corellium_mcp.cli.output import note, print_json


@click.group("image")
def command() -> None:
    """Build the sandbox's container image."""


@command.command()
@click.option("--base", metavar="IMAGE", help="A local image with `deno` on its PATH.  [default: made here]")
@json_option
@env_file_option
def build(base: str | None, as_json: bool) -> None:
    """Build the image, and print its tag.

    The first run does this by itself. The tag is a hash of the image's content.
    On Linux it needs no registry. From a Mac, or for an engine with another kind of
    processor, it starts from Python's image and needs the network.
    """
    from corellium_mcp.sandbox.base import SandboxUnavailable
    from corellium_mcp.sandbox.docker._image import build_image

    # Only Docker's own variables matter here, and --env-file may hold them.
    settings = checked(current_settings(need_tenant=False))
    try:
        tag = build_image(base, progress=note)
    except SandboxUnavailable as error:
        raise click.ClickException(str(error)) from None
    if (base or settings.sandbox.image) and tag != settings.sandbox.image:
        note(f"To use it, set CORELLIUM_SANDBOX_IMAGE={tag}")
    if as_json:
        print_json({"image": tag})
    else:
        click.echo(tag)

"""`search`: what a model gets from `corellium_search`."""

import asyncio
from contextlib import aclosing

import click

from corellium_mcp.cli.options import current_settings, demo_option, env_file_option, json_option
from corellium_mcp.cli.output import inert, note, print_json
from corellium_mcp.settings.model import Settings


@click.command("search")
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option(
    "--detail", type=click.Choice(["name", "summary", "full"]), default="summary", show_default=True
)
@click.option(
    "--kind", type=click.Choice(["operation", "wrapper", "recipe"]), help="Only this kind of entry."
)
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="At most this many entries.")
@json_option
@demo_option
@env_file_option
def command(
    words: tuple[str, ...], detail: str, kind: str | None, limit: int | None, as_json: bool, demo: bool
) -> None:
    """Find operations, wrappers and recipes.

    It prints what a model would be told, and needs no tenant.

    \b
    Examples:
      corellium-mcp search install an app
      corellium-mcp search --detail full "POST /v1/instances"
    """
    settings = current_settings(demo=demo, need_tenant=False)
    for problem in (settings.problem or "").splitlines():
        note(f"Warning: {problem}")
    query = " ".join(words)
    answer = asyncio.run(_answer(settings, query, detail, kind, limit))
    if as_json:
        print_json({"query": query, "answer": answer})
    else:
        click.echo(inert(answer))


async def _answer(settings: Settings, query: str, detail: str, kind: str | None, limit: int | None) -> str:
    from corellium_mcp.search import Search, SearchError
    from corellium_spec.catalog import load_catalog
    from corellium_spec.model import SpecError

    try:
        async with aclosing(Search(load_catalog(settings.pinned_spec), settings.search)) as search:
            return await search.answer(query, detail, kind, limit)
    except (SearchError, SpecError) as error:
        raise click.ClickException(str(error)) from None

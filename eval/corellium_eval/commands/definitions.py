"""`definitions`: what each arm's tool list costs before a task begins."""

import json
import tempfile
from pathlib import Path

import click

from corellium_eval.arms.naive_tools import inline, naive_tools
from corellium_eval.commands.options import spec_option
from corellium_eval.errors import EvalError
from corellium_eval.scoring import tokens
from corellium_eval.transcript import Tool
from corellium_mcp.tools import TOOLS
from corellium_spec.catalog import load_catalog
from corellium_spec.model import Catalog, SpecError
from corellium_spec.pinning import pin


@click.command()
@spec_option
def command(spec: Path | None) -> None:
    """Count the tokens of each arm's tool list, as compact JSON of names, descriptions and schemas."""
    with tempfile.TemporaryDirectory() as folder:
        catalog = load_catalog(pin_spec(spec, Path(folder)) if spec else None)
    code = [
        Tool(name=tool.name, description=tool.description or "", input_schema=tool.input_schema)
        for tool in TOOLS
    ]
    naive = naive_tools(catalog)
    click.echo(f"Tokens ({tokens.TOKENIZER})")
    click.echo(f"{tokens.count_definitions(code):8,}  code mode, {len(code)} tools")
    click.echo(f"{tokens.count_definitions(naive):8,}  one tool an operation, {len(naive)} tools")
    click.echo(
        f"{_with_output_schemas(naive, catalog):8,}  the same with output schemas, which the arm leaves out"
    )


def _with_output_schemas(tools: list[Tool], catalog: Catalog) -> int:
    definitions = []
    for tool in tools:
        response = catalog.by_key[tool.operation].response if tool.operation else None
        definitions.append(
            tool.definition() | ({"outputSchema": inline(response, catalog)} if response else {})
        )
    return tokens.count(tokens.compact(definitions))


def pin_spec(spec: Path, folder: Path) -> Path:
    """Stores an OpenAPI document's facts where both arms can load them."""
    path = folder / "spec.pin"
    try:
        pin(json.loads(spec.read_bytes()), path)
    except (OSError, ValueError, SpecError) as error:
        raise EvalError(f"Cannot use {spec} as an OpenAPI document in JSON: {error}") from error
    return path

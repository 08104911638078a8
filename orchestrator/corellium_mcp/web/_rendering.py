"""From a template to a page. Every value is escaped, and its hidden characters are spelled out."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

import jinja2
from markupsafe import Markup
from starlette.responses import HTMLResponse

from corellium_mcp.accounts._person import Person
from corellium_mcp.confirmation import readable


@dataclass(frozen=True)
class Viewer:
    person: Person
    csrf: str
    is_signed_in: bool
    """False in the demo."""


def render(template: str, status: int = 200, viewer: Viewer | None = None, **values: object) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(template).render(values, viewer=viewer), status)


def _shown(value: object) -> object:
    return value if isinstance(value, Markup) else readable(str(value))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    finalize=_shown,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "moment": lambda seconds: f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC",
    "json": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
}

"""A form's post, once it is known to come from one of our pages."""

import hmac
from collections.abc import AsyncIterator
from dataclasses import dataclass

from starlette.datastructures import QueryParams
from starlette.requests import Request

from corellium_mcp.web._errors import Refusal
from corellium_mcp.web._multipart import parts_of

LONGEST_FORM = 128 * 1024


@dataclass(frozen=True)
class File:
    name: str
    chunks: AsyncIterator[bytes]


@dataclass(frozen=True)
class Form:
    fields: QueryParams
    file: File | None = None
    """Still on its way."""


async def checked_form(request: Request, origin: str, csrf: str) -> Form:
    """Raises Refusal."""
    if request.headers.get("origin") != origin:
        raise Refusal(403, "Nothing was done", f"The form was not sent from a page at {origin}.")
    if request.headers.get("content-type", "").startswith("multipart/form-data"):
        form = await _up_to_the_file(request)
    else:
        form = Form(QueryParams(await _whole(request.stream())))
    if not hmac.compare_digest(form.fields.get("csrf", "").encode(), csrf.encode()):
        raise Refusal(403, "Nothing was done", "The form is not from this sign-in. Load its page again.")
    return form


async def _up_to_the_file(request: Request) -> Form:
    """A browser sends fields in the page's order: the token, then the file."""
    parts = parts_of(request)
    if (first := await anext(parts, None)) is None:
        return Form(QueryParams())
    fields = QueryParams({first.field: (await _whole(first.chunks)).decode("latin-1")})
    second = await anext(parts, None)
    return Form(fields, File(second.filename, second.chunks) if second and second.filename else None)


async def _whole(chunks: AsyncIterator[bytes]) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > LONGEST_FORM:
            raise Refusal(413, "Nothing was done", "The form holds more than any of these pages asks for.")
    return bytes(body)

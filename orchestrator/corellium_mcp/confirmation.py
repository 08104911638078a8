"""CORELLIUM_DESTRUCTIVE=confirm: shows the person the script before it runs. Anything but a yes is a no."""

import hashlib
import hmac
import logging
import secrets
import unicodedata
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

logger = logging.getLogger(__name__)

QUESTION = "confirm"
MAX_OPEN_QUESTIONS = 64
SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {"confirm": {"type": "boolean", "title": "Run this script", "default": False}},
    "required": ["confirm"],
}


class Confirmation:
    def __init__(self) -> None:
        self._open: dict[str, bytes] = {}

    async def ask(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams, code: str
    ) -> bool | types.InputRequiredResult:
        """The answer, or the question for a stateless client to put before it calls again."""
        capabilities = context.session.client_capabilities
        if capabilities is None or capabilities.elicitation is None:
            return False
        if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return self._ask_stateless(params, code)
        try:
            return _is_yes(await context.session.elicit_form(_message(code), SCHEMA, context.request_id))
        except Exception as error:
            logger.warning("The client could not ask for confirmation: %s", error)
            return False

    def _ask_stateless(
        self, params: types.CallToolRequestParams, code: str
    ) -> bool | types.InputRequiredResult:
        digest = hashlib.sha256(code.encode("utf-8", "replace")).digest()
        if params.request_state is not None:
            # A yes counts once, and only for the script that was shown.
            shown = self._open.pop(params.request_state, b"")
            return hmac.compare_digest(shown, digest) and _is_yes(
                (params.input_responses or {}).get(QUESTION)
            )
        if len(self._open) >= MAX_OPEN_QUESTIONS:
            del self._open[next(iter(self._open))]
        state = secrets.token_urlsafe()
        self._open[state] = digest
        form = types.ElicitRequestFormParams(message=_message(code), requested_schema=SCHEMA)
        return types.InputRequiredResult(
            input_requests={QUESTION: types.ElicitRequest(params=form)}, request_state=state
        )


def readable(code: str) -> str:
    """The script with the characters spelled out that could hide or reorder a part of it on screen."""
    return "".join(
        f"\\u{{{ord(character):x}}}"
        if character not in "\n\t" and unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp")
        else character
        for character in code.replace("\r\n", "\n")
    )


def _message(code: str) -> str:
    return f"This script asks to delete or overwrite data, or change access, on Corellium. Run it?\n\n{readable(code)}"


def _is_yes(answer: object) -> bool:
    if not isinstance(answer, types.ElicitResult) or answer.action != "accept":
        return False
    return (answer.content or {}).get("confirm") is True

"""Swaps the credentials in a tenant's replies for random stand-ins, and back.

An arm never holds a real credential, so neither does a recording of what the arm saw. The bridge's masker
decides what a credential is.
"""

import re
import secrets
from typing import Any
from urllib.parse import quote

import orjson

from corellium_bridge.calls._routes import Routes
from corellium_bridge.errors import CallError
from corellium_bridge.masking import MASK, Masker, is_credential
from corellium_eval.backends.base import ORIGIN_MARK, Request, Response
from corellium_eval.backends.recording import Payload
from corellium_spec.model import Operation

CONSOLE_PATH = "/console/"
SHORTEST_SECRET = 16
"""A shorter one, such as an access code, would match binary data by chance."""
_STAND_IN = re.compile(r"stand-in-[0-9a-f]{32}")


class StandIns:
    def __init__(self, token: str, routes: Routes) -> None:
        self._masker = Masker(token)
        self._routes = routes
        self._of_secret: dict[str, str] = {}
        self._secret_of: dict[str, str] = {}

    def hide(self, request: Request, response: Response) -> Response:
        operation = self._operation(request)
        content_type = response.headers.get("content-type", "")
        if operation and is_credential(operation) and response.status < 300:
            body = orjson.dumps(MASK) if "json" in content_type else MASK.encode()
        elif "json" in content_type or content_type.startswith("text/"):
            body = self._hide_fields(response.body, operation, "json" in content_type)
        else:
            body = response.body
        return Response(response.status, response.headers, self.scrub(Payload.of_body(body)).body)

    def scrub(self, payload: Payload) -> Payload:
        """Hides the token, and the credentials seen so far, wherever else they stand."""
        if payload.text is not None:
            return Payload(text=self._masker.text(payload.text))
        data = self._masker.raw(payload.body)
        for secret in self._of_secret:
            if len(secret) >= SHORTEST_SECRET:
                data = data.replace(secret.encode(), MASK.encode())
        return Payload(data=data)

    def reveal(self, target: str) -> str:
        """The real path, or for a console the real URL."""
        if target.startswith(CONSOLE_PATH):
            return self._secret_of.get(target.removeprefix(CONSOLE_PATH), target)
        return _STAND_IN.sub(lambda found: quote(self._secret_of.get(found[0], ""), safe=",:=+@/"), target)

    def _operation(self, request: Request) -> Operation | None:
        try:
            return self._routes.find(request.method, request.target.partition("?")[0])[0]
        except CallError:
            return None

    def _hide_fields(self, body: bytes, operation: Operation | None, is_json: bool) -> bytes:
        try:
            real, copy = orjson.loads(body), orjson.loads(body)
        except ValueError:
            return self._masker.reply_text(body.decode(errors="replace")).encode() if is_json else body
        masked = self._masker.fields(copy, operation)
        if masked == real:
            return body
        hidden = self._swap(real, masked)
        if (
            operation
            and operation.path.endswith("/console")
            and isinstance(hidden, dict)
            and hidden.get("url")
        ):
            hidden["url"] = f"{ORIGIN_MARK}{CONSOLE_PATH}{hidden['url']}"
        return orjson.dumps(hidden)

    def _swap(self, real: Any, masked: Any) -> Any:
        if isinstance(masked, dict):
            return {name: self._swap(real[name], item) for name, item in masked.items()}
        if isinstance(masked, list):
            return [self._swap(*pair) for pair in zip(real, masked, strict=True)]
        if masked != MASK or not isinstance(real, str):
            return masked
        if real not in self._of_secret:
            # Not a counter: while the attempt lasts, a stand-in opens a device's socket through the front.
            self._of_secret[real] = f"stand-in-{secrets.token_hex(16)}"
            self._secret_of[self._of_secret[real]] = real
        return self._of_secret[real]

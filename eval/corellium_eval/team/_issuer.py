"""Just enough of an OIDC provider for a resource server: discovery, keys, and tokens on demand. Nobody signs in."""

import json
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from corellium_eval.team._programs import HOST

_ALGORITHM = "RS256"


class Issuer:
    def __init__(self) -> None:
        self.url = ""
        self._key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        self._key_id = secrets.token_hex(8)

    def mint(self, subject: str, groups: Sequence[str], client: str, audience: str, **claims: object) -> str:
        """An access token that lasts a day. `claims` add to its own or replace them, and None removes one."""
        now = int(time.time())
        usual = {"iss": self.url, "sub": subject, "aud": audience, "iat": now, "exp": now + 86_400}
        usual |= {"jti": secrets.token_hex(8), "client_id": client, "groups": list(groups)}
        payload = {name: value for name, value in (usual | claims).items() if value is not None}
        return jwt.encode(payload, self._key, _ALGORITHM, {"kid": self._key_id, "typ": "at+jwt"})

    def documents(self) -> dict[str, Any]:
        key = RSAAlgorithm.to_jwk(self._key.public_key(), as_dict=True)
        return {
            "/jwks": {"keys": [key | {"kid": self._key_id, "use": "sig", "alg": _ALGORITHM}]},
            "/.well-known/openid-configuration": {
                "issuer": self.url,
                "jwks_uri": f"{self.url}/jwks",
                "authorization_endpoint": f"{self.url}/authorize",
                "token_endpoint": f"{self.url}/token",
                "response_types_supported": ["code"],
                "subject_types_supported": ["public"],
                "code_challenge_methods_supported": ["S256"],
                "id_token_signing_alg_values_supported": [_ALGORITHM],
            },
        }


@contextmanager
def issuer_server() -> Iterator[Issuer]:
    issuer = Issuer()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            document = issuer.documents().get(self.path)
            self.send_response(HTTPStatus.OK if document else HTTPStatus.NOT_FOUND)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        issuer.url = f"http://{HOST}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.1,), name="issuer", daemon=True).start()
        try:
            yield issuer
        finally:
            server.shutdown()

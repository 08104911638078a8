"""A real OIDC provider on loopback: npm's `oidc-provider`.

Its login form has one field, `account`, and one button, "Sign in".
"""

import json
import secrets
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from mcp.client.auth import PKCEParameters

from tests.support import npm

PACKAGE = "oidc-provider@9.16.1"
PAGES_CLIENT, PAGES_SECRET = "pages", "the-secret-of-the-pages"
PUBLIC_CLIENT = "registered"
"""A native client, which may call back on any port of loopback."""
CALLBACK = "http://127.0.0.1:9/callback"


def new_key():
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    jwk = jwt.algorithms.RSAAlgorithm.to_jwk(key, as_dict=True)
    del jwk["key_ops"]
    return jwk | {"kid": secrets.token_hex(4)}


class Oidc:
    def __init__(self, child, accounts, **settings):
        self._child = child
        self.settings = {
            "accounts": accounts,  # each name's groups, or None for no such claim
            "audience": None,  # in place of the resource that was asked for
            "clients": [],
            "down": False,
            "dynamic": True,
            "keys": [new_key()],  # the first signs
            "opaque": False,
            "rfc9207": True,  # whether a callback names the issuer
            "scopes": ["groups"],
            "userinfo_only": False,  # whether an ID token leaves the groups out
        } | settings
        self.add_client(
            PUBLIC_CLIENT,
            [CALLBACK, "http://localhost:9/callback"],
            application_type="native",
            token_endpoint_auth_method="none",
        )

    def configure(self, **settings):
        """Sessions and registered clients stay."""
        self.settings |= settings
        print(json.dumps(self.settings), file=self._child.stdin, flush=True)
        self.issuer = self._child.stdout.readline().strip()
        assert self.issuer, "The provider has stopped."

    @contextmanager
    def changed(self, **settings):
        before = {name: self.settings[name] for name in settings}
        self.configure(**settings)
        try:
            yield
        finally:
            self.configure(**before)

    def add_client(self, client_id, redirect_uris, **metadata):
        others = [client for client in self.settings["clients"] if client["client_id"] != client_id]
        client = {"client_id": client_id, "redirect_uris": redirect_uris}
        grants = {"grant_types": ["authorization_code", "refresh_token"]}
        self.configure(clients=[*others, client | grants | metadata])

    def add_pages(self, *public_urls):
        self.add_client(PAGES_CLIENT, [f"{url}/callback" for url in public_urls], client_secret=PAGES_SECRET)

    def env(self):
        """The service's settings. Call `add_pages` once its address is known."""
        return {
            "CORELLIUM_OIDC_ISSUER": self.issuer,
            "CORELLIUM_OIDC_CLIENT_ID": PAGES_CLIENT,
            "CORELLIUM_OIDC_CLIENT_SECRET": PAGES_SECRET,
        }

    def rotate(self):
        """A new key signs. The old ones stay published."""
        self.configure(keys=[new_key(), *self.settings["keys"]])

    def sign_in(self, url, account):
        """Plays the browser from an authorization URL. Gives the callback's URL, unvisited."""
        with httpx.Client(trust_env=False) as browser:
            while str(url).startswith(f"{self.issuer}/"):
                answer = browser.get(url)
                if answer.status_code == 200:
                    answer = browser.post(url, data={"account": account})
                assert answer.is_redirect, answer.text
                url = answer.url.join(answer.headers["location"])
        return httpx.URL(url)

    def tokens(self, account, resource):
        """The token endpoint's answer, with `access_token` and `id_token`."""
        pkce = PKCEParameters.generate()
        common = {"client_id": PUBLIC_CLIENT, "redirect_uri": CALLBACK, "resource": resource}
        asking = {
            "response_type": "code",
            "code_challenge": pkce.code_challenge,
            "code_challenge_method": "S256",
        }
        back = self.sign_in(httpx.URL(f"{self.issuer}/auth", params=common | asking), account)
        assert "code" in back.params, back
        grant = {
            "grant_type": "authorization_code",
            "code": back.params["code"],
            "code_verifier": pkce.code_verifier,
        }
        answer = httpx.post(f"{self.issuer}/token", data=common | grant, trust_env=False)
        return answer.raise_for_status().json()

    def bearer(self, account, resource):
        return self.tokens(account, resource)["access_token"]

    def mint(self, account, audience, key=None, headers=None, **claims):
        """A token that the provider would never issue. A claim that is None is left out."""
        key = key or self.settings["keys"][0]
        usual = {"iss": self.issuer, "sub": account, "aud": audience, "exp": int(time.time()) + 3600}
        claims = usual | {"groups": self.settings["accounts"].get(account)} | claims
        return jwt.encode(
            {name: value for name, value in claims.items() if value is not None},
            jwt.PyJWK(key).key,
            "RS256",
            {"kid": key["kid"]} | (headers or {}),
        )


def install(folder):
    npm.install(folder, PACKAGE)
    return shutil.copy(Path(__file__).with_suffix(".mjs"), folder)


@contextmanager
def oidc_provider(folder, accounts, **settings):
    """`accounts` gives each name's groups. `folder` takes the package, unless it has it."""
    script = folder / "oidc.mjs"
    command = [npm.newer_node(), script if script.exists() else install(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        try:
            yield Oidc(child, accounts, **settings)
        finally:
            child.kill()

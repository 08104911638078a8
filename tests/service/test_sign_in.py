"""The service as an OAuth resource server: a real provider before it, and nginx ending TLS."""

import asyncio
import base64
import hmac
import json
import re
import ssl
import time

import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from mcp import Client
from mcp.client.oauth import BrowserAuth, RegisteredClient, ServerSettings
from mcp.client.streamable_http import streamable_http_client

from corellium_eval.team._programs import reserve_port
from corellium_eval.team._replicas import GROUP, LEGACY, MODERN, deployment
from tests.support.mcp import Connection
from tests.support.nginx import tls_proxy
from tests.support.oidc import PAGES_CLIENT, PUBLIC_CLIENT, new_key, oidc_provider

pytestmark = pytest.mark.anyio

ACCOUNTS = {"first": [GROUP], "outsider": ["sales"], "groupless": None}
METADATA = "/.well-known/oauth-protected-resource"
INITIALIZE = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    },
}
LIST = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "tools/list",
    "params": {
        "_meta": {
            "io.modelcontextprotocol/protocolVersion": MODERN,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
    },
}


class Site:
    def __init__(self, team, oidc, url, authority):
        self.team, self.oidc, self.url, self.mcp_url = team, oidc, url, f"{url}/mcp"
        self.tls = ssl.create_default_context(cafile=authority)
        self.first = team.member("first")

    def http(self, **options):
        return httpx2.AsyncClient(base_url=self.url, verify=self.tls, trust_env=False, timeout=120, **options)

    def mint(self, **changes):
        return self.oidc.mint("first", self.mcp_url, **changes)

    async def knock(self, token=None, path="/mcp", **headers):
        """With each generation's first request. They must fare the same."""
        headers["accept"] = "application/json, text/event-stream"
        if token is not None:
            headers["authorization"] = f"Bearer {token}"
        modern = {"mcp-protocol-version": MODERN, "mcp-method": "tools/list"}
        async with self.http(headers=headers) as http:
            old, new = await asyncio.gather(
                http.post(path, json=INITIALIZE), http.post(path, json=LIST, headers=modern)
            )
        assert old.status_code == new.status_code, (old.text, new.text)
        assert old.headers.get("www-authenticate") == new.headers.get("www-authenticate")
        return new


@pytest.fixture(scope="module")
def site(sim, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with oidc_provider(folder, ACCOUNTS) as oidc, reserve_port() as reserved:
        port = reserved.getsockname()[1]
        url = f"https://localhost:{port}"
        settings = {"public_url": url, "oidc_scopes": "openid groups offline_access"}
        with (
            deployment(sim, oidc.issuer, environment=oidc.env(), **settings) as team,
            tls_proxy(folder, port, team.replicas[0].url) as authority,
        ):
            yield Site(team, oidc, url, authority)


def challenge_of(answer, site):
    assert answer.status_code == 401, answer.text
    header = answer.headers["www-authenticate"]
    assert re.fullmatch(r'Bearer \w+="[^"]+"(, \w+="[^"]+")*', header)
    fields = dict(re.findall(r'(\w+)="([^"]+)"', header))
    assert fields.pop("resource_metadata") == f"{site.url}{METADATA}/mcp"
    assert fields.pop("scope") == "openid groups"
    return fields


def encoded(data):
    return (
        base64.urlsafe_b64encode(data if isinstance(data, bytes) else json.dumps(data).encode())
        .decode()
        .rstrip("=")
    )


def unsigned(site):
    return f"{encoded({'alg': 'none'})}.{site.mint().split('.')[1]}."


def signed_with_the_public_key(site):
    key = site.oidc.settings["keys"][0]
    pem = jwt.PyJWK(key).key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    signed = f"{encoded({'alg': 'HS256', 'kid': key['kid']})}.{site.mint().split('.')[1]}"
    return f"{signed}.{encoded(hmac.digest(pem, signed.encode(), 'sha256'))}"


def with_its_own_key(site):
    key = new_key() | {"kid": site.oidc.settings["keys"][0]["kid"]}
    return site.mint(key=key, headers={"jwk": {name: key[name] for name in ("kty", "n", "e")}})


def altered(site):
    header, _, signature = site.oidc.mint("outsider", site.mcp_url).split(".")
    return f"{header}.{site.mint().split('.')[1]}.{signature}"


def opaque(site):
    with site.oidc.changed(opaque=True):
        return site.oidc.bearer("first", site.mcp_url)


BAD_TOKENS = {
    "garbage": (lambda site: "not.a.token", "not a signed JWT"),
    "opaque": (opaque, "issue access tokens as JWTs"),
    "the Corellium token": (lambda site: site.first.token, "a Corellium token goes on the service's page"),
    "alg none": (unsigned, "public key's algorithm"),
    "HS256 with the public key": (signed_with_the_public_key, "public key's algorithm"),
    "an unknown key": (lambda site: site.mint(key=new_key()), "provider's keys"),
    "a wrong key under a known name": (with_its_own_key, "provider's keys"),
    "altered claims": (altered, "provider's keys"),
    "another issuer": (lambda site: site.mint(iss=f"{site.oidc.issuer}/"), "issuer is"),
    "no issuer": (lambda site: site.mint(iss=None), "issuer is"),
    "another audience": (lambda site: site.oidc.bearer("first", f"{site.mcp_url}/other"), "audience is"),
    "no audience": (lambda site: site.mint(aud=None), "audience is"),
    "expired": (lambda site: site.mint(exp=time.time() - 60), "expired"),
    "no expiry": (lambda site: site.mint(exp=None), "no exp claim"),
    "not yet valid": (lambda site: site.mint(nbf=time.time() + 900), "not valid yet"),
    "an ID token": (lambda site: site.oidc.tokens("first", site.mcp_url)["id_token"], "audience is"),
    "an ID token for us too": (lambda site: site.mint(aud=[PAGES_CLIENT, site.mcp_url]), "ID token"),
}


@pytest.mark.parametrize("kind", BAD_TOKENS)
async def test_a_bad_token_is_refused_with_its_reason(site, kind):
    make, reason = BAD_TOKENS[kind]
    answer = await site.knock(token := make(site))
    fields = challenge_of(answer, site)
    assert fields["error"] == "invalid_token"
    assert reason in fields["error_description"]
    log = site.team.replicas[0].log
    assert reason in log
    assert token not in log + answer.text


async def test_a_token_counts_only_in_the_header(site):
    token = site.mint()
    assert (await site.knock(token)).status_code == 200
    assert challenge_of(await site.knock(), site) == {}
    assert challenge_of(await site.knock(path=f"/mcp?access_token={token}"), site) == {}
    assert challenge_of(await site.knock(cookie=f"access_token={token}"), site) == {}
    assert challenge_of(await site.knock(authorization=f"Basic {token}"), site) == {}
    assert (await site.knock(authorization=f"bearer {token}")).status_code == 200
    assert token not in site.team.replicas[0].log


@pytest.mark.parametrize("method", ["GET", "DELETE"])
async def test_no_method_goes_without_a_token(site, method):
    async with site.http() as http:
        assert challenge_of(await http.request(method, "/mcp"), site) == {}


@pytest.mark.parametrize(
    ("account", "reason"), [("outsider", "None of your groups"), ("groupless", "names no group")]
)
async def test_somebody_in_no_group_is_forbidden(site, account, reason):
    answer = await site.knock(site.oidc.bearer(account, site.mcp_url))
    assert answer.status_code == 403
    assert reason in answer.text


@pytest.mark.parametrize("path", [METADATA, f"{METADATA}/mcp"])
async def test_the_metadata_spells_the_issuer_as_the_provider_does(site, path):
    async with site.http() as http:
        metadata = (await http.get(path)).json()
    assert metadata["resource"] == site.mcp_url
    assert metadata["authorization_servers"] == [site.oidc.issuer]
    assert metadata["scopes_supported"] == ["openid", "groups"]


async def test_only_the_public_origin_and_host_are_served(site):
    token = site.mint()
    assert (await site.knock(token, origin=site.url)).status_code == 200
    for origin in (
        "https://other.example.com",
        "null",
        site.url.replace("https", "http"),
        "https://localhost",
    ):
        assert (await site.knock(token, origin=origin)).status_code == 403, origin
    assert (await site.knock(token, host="other.example.com")).status_code == 421
    challenge_of(
        await site.knock(**{"x-forwarded-host": "other.example.com", "x-forwarded-proto": "http"}), site
    )


async def test_a_new_key_works_at_once_and_the_old_one_still(site):
    old = site.oidc.bearer("first", site.mcp_url)
    assert (await site.knock(old)).status_code == 200
    site.oidc.rotate()
    new = site.oidc.bearer("first", site.mcp_url)
    assert jwt.get_unverified_header(new)["kid"] != jwt.get_unverified_header(old)["kid"]
    assert [(await site.knock(token)).status_code for token in (new, old)] == [200, 200]


async def test_while_the_provider_is_down_only_an_unknown_key_must_wait(site):
    known = site.mint()
    assert (await site.knock(known)).status_code == 200
    site.oidc.rotate()
    with site.oidc.changed(down=True):
        answer = await site.knock(site.mint())
        assert answer.status_code == 503
        assert "www-authenticate" not in answer.headers
        assert (await site.knock(known)).status_code == 200
    assert (await site.knock(site.mint())).status_code == 200


async def sign_in_and_run(site, mode, client):
    visits = []

    def browse(url):
        with httpx2.Client(trust_env=False, verify=site.tls) as browser:
            browser.get(
                str(site.oidc.sign_in(browser.get(url).headers["location"], "first"))
            ).raise_for_status()

    async def open_url(url):
        visits.append(asyncio.create_task(asyncio.to_thread(browse, url)))

    settings = ServerSettings(
        client=client, redirect_uri="http://127.0.0.1:0/callback", allow_fixed_redirect_uri=True
    )
    auth = BrowserAuth(
        "A test",
        server_settings={site.mcp_url: settings},
        http_client_factory=site.http,
        open_url=open_url,
    )
    async with (
        site.http(auth=auth) as http,
        Client(streamable_http_client(site.mcp_url, http_client=http), mode=mode) as connected,
    ):
        projects = await Connection(connected).result("return (await corellium.projects.list()).length")
    assert len(await asyncio.gather(*visits)) == 1
    return projects


@pytest.mark.parametrize("mode", [MODERN, LEGACY])
@pytest.mark.parametrize("dynamic", [True, False])
async def test_the_official_client_signs_in_and_completes_a_run(site, sim, mode, dynamic):
    client = None if dynamic else RegisteredClient(issuer=site.oidc.issuer, client_id=PUBLIC_CLIENT)
    before = len(sim.tenant.requests_with(site.first.token))
    with site.oidc.changed(dynamic=dynamic):
        assert await sign_in_and_run(site, mode, client) > 0
    assert len(sim.tenant.requests_with(site.first.token)) > before

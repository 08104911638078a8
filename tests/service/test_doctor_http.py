"""`doctor --http` on real parts: each fault is named with its fix, and nothing is changed."""

import json
import secrets
import subprocess
import sys
from contextlib import aclosing

import psycopg
import pytest

from corellium_eval.team._programs import reserve_port
from corellium_mcp.accounts._tokens import Tokens
from corellium_mcp.database._opening import open_database
from corellium_mcp.database._schema import VERSION
from corellium_mcp.doctor import _groups, _service, _sign_in, _stores
from corellium_mcp.settings.load import load_settings
from tests.support.cli import Cli
from tests.support.oidc import oidc_provider

pytestmark = pytest.mark.anyio

KEY, OLD_KEY = "k" * 32, "o" * 32


@pytest.fixture(scope="module")
def unused_url():
    with reserve_port() as holder:
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture(scope="module")
def oidc(tmp_path_factory, unused_url):
    with oidc_provider(tmp_path_factory.mktemp("oidc"), {}) as provider:
        provider.add_pages(unused_url)
        yield provider


@pytest.fixture
def cli(tmp_path, sim, oidc, unused_url):
    cli = Cli(tmp_path)
    (cli.cwd / "access.toml").write_text('[[group]]\nname = "testers"\n')
    cli.env |= oidc.env() | {
        "CORELLIUM_API_HOST": sim.origin,
        "CORELLIUM_CA_BUNDLE": str(sim.ca_bundle),
        "CORELLIUM_PUBLIC_URL": unused_url,
        "CORELLIUM_ACCESS_FILE": "access.toml",
        "CORELLIUM_SECRET_KEY": KEY,
    }
    return cli


@pytest.fixture
def settings(cli):
    def load(**names):
        loaded = load_settings(
            cli.env | {f"CORELLIUM_{n}": text for n, text in names.items()}, cli.cwd, shared=True
        )
        assert loaded.problem is None
        return loaded

    return load


async def said(findings):
    """Each name's lines, as `status detail`."""
    found = {}
    async for finding in findings:
        found.setdefault(finding.name, []).append(f"{finding.status} {finding.detail}")
    return {name: "\n".join(lines) for name, lines in found.items()}


def test_plain_doctor_knows_a_service_and_changes_nothing(cli, postgres, database_url, s3, tmp_path):
    cli.env |= s3.environment() | {"CORELLIUM_DATABASE_URL": database_url}
    before = sorted(tmp_path.rglob("*"))
    result = cli("doctor", "--json")
    statuses = {check["name"]: check["status"] for check in json.loads(result.stdout)["checks"]}
    for name in ("settings", "install", "tenant", "group", "issuer", "PKCE", "registration", "pages"):
        assert statuses[name] == "ok", name
    assert statuses["database"] == statuses["artifacts"] == statuses["sandbox"] == "ok"
    assert statuses["public URL"] == statuses["isolation"] == "warn" and "replicas" not in statuses
    assert "--http" in result.stderr
    for secret in (KEY, postgres.password, cli.env["CORELLIUM_OIDC_CLIENT_SECRET"]):
        assert secret not in result.stdout
    assert sorted(tmp_path.rglob("*")) == before and not s3.contents(cli.env["CORELLIUM_ARTIFACTS_URL"])
    with psycopg.connect(database_url) as connection:
        assert connection.execute("SELECT to_regclass('schema_version')").fetchone() == (None,)


def test_without_the_extra_it_says_so(cli):
    program = "import sys; sys.modules['psycopg'] = None; from corellium_mcp.cli import main; main()"
    env = cli.env | {"CORELLIUM_SANDBOX": "gvisor", "CORELLIUM_ACCESS_FILE": ""}
    command = [sys.executable, "-c", program, "doctor", "--http"]
    result = subprocess.run(command, env=env, cwd=cli.cwd, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (1, "")
    assert "extra `service`" in result.stdout and "Set CORELLIUM_ACCESS_FILE" in result.stdout


async def test_the_provider_and_the_pages_client(settings, oidc):
    async def check(**names):
        return await said(_sign_in.check(settings(**names).team))

    wrong_secret = (await check(OIDC_CLIENT_SECRET="another"))["pages"]
    assert wrong_secret.startswith("fail") and "CORELLIUM_OIDC_CLIENT_SECRET" in wrong_secret
    slash = await check(OIDC_ISSUER=f"{oidc.issuer}/")
    assert slash["issuer"].startswith("fail") and "final slash" in slash["issuer"]
    with oidc.changed(dynamic=False):
        found = await check(OIDC_CLIENT_ID="", PUBLIC_URL=oidc.issuer)
    assert found["registration"].startswith("warn") and "--client-id" in found["registration"]
    assert found["pages"].startswith("warn") and f"{oidc.issuer}/callback" in found["pages"]
    assert "not as this service" in found["public URL"]


async def test_each_group_as_it_would_be(cli, settings, sim):
    (cli.cwd / "good").write_text(sim.token)
    (cli.cwd / "bad").write_text("a-wrong-token-0123456789abcdef")
    (cli.cwd / "access.toml").write_text(
        """group = [
            { name = "loose", destructive = "flag", token_file = "good" },
            { name = "narrow", projects = ["Mobile Security"], token_file = "good" },
            { name = "stale", token_file = "bad" },
            { name = "own" },
        ]"""
    )
    loaded = settings(DESTRUCTIVE="never", PROJECTS="Research", OIDC_CLIENT_ID="")
    found = await said(_groups.check(loaded, _service._groups_of(loaded)))
    assert found["tenant"].startswith("ok") and sim.token not in str(found)
    assert "ok loose: destructive never, read-only off, device exec on, projects Research," in found["group"]
    assert "fail own:" in found["group"] and "no pages on which to enter a token" in found["group"]
    loose, narrow, stale = found["group token"].splitlines()
    assert loose.startswith("ok") and narrow.startswith("fail") and "CORELLIUM_PROJECTS leaves out" in narrow
    assert stale.startswith("fail") and str(cli.cwd / "bad") in stale


async def test_a_tenant_that_is_absent_or_is_none(settings, oidc, unused_url):
    for host in (unused_url, oidc.issuer):
        tenant = (await said(_groups.check(settings(API_HOST=host), [])))["tenant"]
        assert tenant.startswith("fail") and "CORELLIUM_API_HOST" in tenant


@pytest.mark.parametrize("engine", ["SQLite", "PostgreSQL"])
async def test_stored_tokens_under_each_key(settings, database_url, sim, engine):
    url = database_url if engine == "PostgreSQL" else ""

    async def enter(person, key):
        loaded = settings(DATABASE_URL=url, SECRET_KEY=key)
        async with aclosing(open_database(loaded)) as database:
            await Tokens(database, loaded.team, sim.origin).put(person, "a token")

    async def check(**names):
        return await said(_stores.check(settings(DATABASE_URL=url, **names)))

    assert "stored tokens" not in await check()
    await enter("first", OLD_KEY)
    found = await check()
    assert found["database"].endswith(f"has schema {VERSION}") and ("replicas" in found) == bool(url)
    assert found["stored tokens"].startswith("fail 0 open with CORELLIUM_SECRET_KEY, 1 with no key")
    await enter("second", KEY)
    rotating = (await check(OTHER_SECRET_KEY=OLD_KEY))["stored tokens"]
    assert rotating.startswith(
        "warn 1 open with CORELLIUM_SECRET_KEY, 1 only with CORELLIUM_OTHER_SECRET_KEY"
    )
    await enter("first", KEY)
    assert (await check())["stored tokens"].startswith("ok 2 open")


async def test_a_database_that_will_not_do(settings, postgres, database_url):
    async def check(url):
        return (await said(_stores.check(settings(DATABASE_URL=url))))["database"]

    role = f"reader_{secrets.token_hex(4)}"
    weak_url = f"postgresql://{role}:password@{database_url.partition('@')[2]}"
    with psycopg.connect(database_url, autocommit=True) as owner:
        owner.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'password'")
        assert "does not let this role make its tables" in await check(weak_url)
        async with aclosing(open_database(settings(DATABASE_URL=database_url))) as database:
            await database.read(lambda db: None)
        owner.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
        assert "does not let this role write" in await check(weak_url)
        owner.execute(f"ALTER ROLE {role} SET default_transaction_read_only = on")
        assert "is read-only" in await check(weak_url)
        owner.execute("UPDATE schema_version SET version = 2")
        assert (await check(database_url)).startswith("warn")
        owner.execute("UPDATE schema_version SET version = 999")
        assert "Upgrade corellium-mcp" in await check(database_url)
    assert "password authentication failed" in await check(database_url.replace(postgres.password, "wrong"))


async def test_a_bucket_that_refuses(settings, s3, monkeypatch):
    variables = s3.environment() | {"AWS_SECRET_ACCESS_KEY": "another"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    found = await said(_stores.check(settings(ARTIFACTS_URL=variables["CORELLIUM_ARTIFACTS_URL"])))
    assert found["artifacts"].startswith("fail") and "AWS_" in found["artifacts"]

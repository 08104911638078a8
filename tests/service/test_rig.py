"""What the other tests of the service take for granted."""

import httpx
import psycopg
import pytest

from corellium_eval.bench._caller import Caller
from corellium_eval.team._issuer import issuer_server
from corellium_eval.team._jobs import unreadable_artifacts
from corellium_eval.team._programs import reserve_port
from corellium_eval.team._proxy import proxy_to


def test_one_clients_requests_reach_every_live_server_in_turn(issuer):
    with issuer_server() as other, reserve_port() as dead:
        ports = [httpx.URL(issuer.url).port, dead.getsockname()[1], httpx.URL(other.url).port]
        with proxy_to(ports) as port, httpx.Client(trust_env=False) as http:
            url = f"http://127.0.0.1:{port}/.well-known/openid-configuration"
            answerers = [http.get(url).json()["issuer"] for _ in range(4)]
    assert answerers == [issuer.url, other.url, other.url, issuer.url]


def test_postgres_is_out_of_reach_while_stopped_and_keeps_its_data(postgres, database_url):
    with psycopg.connect(database_url) as connection:
        connection.execute("CREATE TABLE kept AS SELECT 7")
    with postgres.stopped(crash=True), pytest.raises(psycopg.OperationalError):
        psycopg.connect(database_url)
    with psycopg.connect(database_url) as connection:
        assert connection.execute("SELECT * FROM kept").fetchall() == [(7,)]


@pytest.mark.anyio
async def test_the_soak_notices_an_artifact_that_is_gone_or_wrong(deploy):
    with deploy() as team:
        async with team.client(team.member("first")) as client:
            caller = Caller(client)
            code = 'await artifacts.save("right", "right"); await artifacts.save("wrong", "else");'
            reply = await caller.finish(await caller.call(code=code))
            right, wrong = reply["artifacts"]
            reply["artifacts"].append(gone := {"name": "gone", "path": right["path"] + "-gone"})
            faults = await unreadable_artifacts([reply], caller)
    assert [fault.split()[2] for fault in faults] == [wrong["path"], gone["path"]]

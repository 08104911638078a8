"""Helm installs the service on the real cluster, from the real Dockerfile, and people use it."""

import asyncio
import dataclasses
import hashlib
import json
import re
import secrets
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import psycopg
import pytest
import trustme
from mcp import Client

import corellium_sim
from corellium_eval.team._checks import ending_of, problems_in
from corellium_eval.team._issuer import issuer_server
from corellium_eval.team._jobs import Kind, attempt, see_through
from corellium_eval.team._postgres import postgres_server
from corellium_eval.team._programs import find_program, reserve_port
from corellium_eval.team._replicas import GROUP, Deployment
from corellium_eval.team._s3 import BUCKET, s3_server
from corellium_eval.team._soak import Soak
from corellium_mcp.sandbox.docker._confinement import OWNER_LABEL
from tests.cluster.proxies import proxy
from tests.cluster.release import NAME, release_in, status_of
from tests.cluster.server_image import build_server_image
from tests.integration.test_main_job import JOB
from tests.support.cluster import CHART, HOST, NODES, TOOLS, wait_until
from tests.support.mcp import Connection
from tests.support.needs import need
from tests.support.team import connect

pytestmark = [pytest.mark.anyio, pytest.mark.timeout(900)]

# The test cluster enforces no NetworkPolicy, so its sandboxes get no network at all.
RUNTIME_CLASS = "gvisor-nonet"


@pytest.fixture(scope="module")
def images(cluster, docker_client, sandbox_image, tmp_path_factory):
    """The values that name them."""
    tag = secrets.token_hex(6)
    build_server_image(docker_client, f"{NAME}:{tag}", tmp_path_factory.mktemp("image"))
    try:
        cluster.load(docker_client, f"{NAME}:{tag}")
    finally:
        docker_client.remove_image(f"{NAME}:{tag}")
    sandbox = {"image": {"tag": sandbox_image.partition(":")[2]}, "runtimeClass": RUNTIME_CLASS}
    return {"image": {"tag": tag}, "sandbox": sandbox}


@pytest.fixture(scope="module")
def outside(cluster):
    """A tenant and an issuer, both behind TLS of a private authority."""
    need(all(map(find_program, ("nginx", "initdb", "weed"))), "nginx, PostgreSQL or SeaweedFS is missing")
    authority = trustme.CA()
    with (
        corellium_sim.serve(corellium_sim.Tenant(delays="instant"), tls=False) as sim,
        proxy(HOST, sim.origin, authority=authority) as origin,
        issuer_server() as issuer,
        proxy(HOST, issuer.url, authority=authority) as issuer.url,
    ):
        sim = dataclasses.replace(sim, origin=origin)
        yield SimpleNamespace(sim=sim, issuer=issuer, ca=authority.cert_pem.bytes().decode())


def signed_in(stack, release, outside, folder):
    """The people's side of a release that has an issuer, and the values for it."""
    port = stack.enter_context(reserve_port()).getsockname()[1]
    team = Deployment(outside.sim, outside.issuer, folder, port, [port])
    team.configure(oidc_issuer=outside.issuer.url)
    release.kubectl("create", "configmap", "authorities", f"--from-literal=bundle={outside.ca}")
    return team, {
        "publicUrl": team.url,
        "oidc": {"issuer": outside.issuer.url},
        "caBundle": {"name": "authorities", "key": "bundle"},
        "groups": [{"name": GROUP}],
        "service": {"type": "NodePort"},
        "settings": {"POOL_SIZE": 1},
        "drain": {"pauseSeconds": 2, "seconds": 300},
    }


def directly(server):
    return SimpleNamespace(url=f"http://{server['status']['podIP']}:8000")


class TestTheDemo:
    @pytest.fixture(scope="class")
    @classmethod
    def release(cls, images, cluster):
        with release_in(cluster) as release:
            yield release

    async def test_with_its_defaults_it_runs_a_script_and_only_a_port_forward_reaches_it(
        self, images, release
    ):
        notes = release.install(images | {"demo": True})
        _, *arguments = re.search(r"kubectl .* port-forward .*", notes)[0].split()
        with subprocess.Popen([TOOLS / "bin/kubectl", *arguments], stdout=subprocess.DEVNULL) as forward:
            try:
                wait_until(lambda: status_of("http://127.0.0.1:8000/readyz") == 200)
                async with Client(re.search(r"The MCP URL is (\S+)\.", notes)[1]) as client:
                    reply = await Connection(client).run("return (await corellium.projects.list())[0].name")
            finally:
                forward.kill()
        assert (reply.get("result"), reply["sandbox"]) == ("Mobile Security", "gvisor"), reply
        assert status_of(f"{directly(*release.servers()).url}/readyz") is None

    async def test_with_an_issuer_and_no_gvisor_people_sign_in(self, images, release, outside, tmp_path):
        with ExitStack() as stack:
            team, values = signed_in(stack, release, outside, tmp_path)
            release.install(images | values | {"demo": True, "sandbox": {"level": "process"}})
            stack.enter_context(release.ingress(team.replicas[0].port))
            assert status_of(team.mcp_url) == 401
            async with connect(team, team.member("first", enrolled=False)) as client:
                reply = await client.run("return (await corellium.projects.list())[0].name")
        assert (reply.get("result"), reply["sandbox"]) == ("Mobile Security", "process"), reply


def admit_pods(postgres):
    with psycopg.connect(postgres.url()) as connection:
        [rules] = connection.execute("SHOW hba_file").fetchone()
        with Path(rules).open("a") as file:
            file.write("host all all 10.78.0.0/16 scram-sha-256\n")
        connection.execute("SELECT pg_reload_conf()")


@pytest.fixture(scope="module")
def service(images, cluster, outside, tmp_path_factory):
    """Two replicas on PostgreSQL and S3."""
    with ExitStack() as stack:
        postgres, s3 = stack.enter_context(postgres_server()), stack.enter_context(s3_server())
        stack.enter_context(cluster.forwarded(postgres.port, httpx.URL(s3.url).port))
        admit_pods(postgres)
        release = stack.enter_context(release_in(cluster))
        team, values = signed_in(stack, release, outside, tmp_path_factory.mktemp("team"))
        database, key = postgres.create_database(), secrets.token_hex(32)
        team.configure(api_host=outside.sim.origin, database_url=database, secret_key=key)
        shared_token = outside.sim.tenant.add_token("ci@example.com")
        held = {"database": database.replace("127.0.0.1", HOST), "key": key, "ci": shared_token}
        for name, data in {"corellium": held, "aws": s3.keys}.items():
            metadata = {"name": name, "namespace": release.namespace}
            cluster.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})
        values |= images | {
            "replicas": 2,
            "apiHost": outside.sim.origin,
            "oidc": values["oidc"] | {"clientId": "pages"},
            "keySecret": {"name": "corellium", "key": "key"},
            "groups": [{"name": GROUP}, {"name": "ci", "tokenSecret": {"name": "corellium", "key": "ci"}}],
            "database": {"urlSecret": {"name": "corellium", "key": "database"}},
            "artifacts": {
                "url": f"s3://{BUCKET}/team",
                "endpoint": s3.url.replace("127.0.0.1", HOST),
                "region": "us-east-1",
                "credentialsSecretName": "aws",
            },
            "metrics": {"enabled": True},
        }
        release.install(values)
        stack.enter_context(release.ingress(team.replicas[0].port))
        yield SimpleNamespace(release=release, team=team, values=values, s3=s3, shared_token=shared_token)


async def test_a_signed_in_client_does_the_main_job_in_a_gvisor_pod(service):
    team, tenant = service.team, service.team.sim.tenant
    assert status_of(team.mcp_url) == 401
    tenant.requests.clear()
    async with connect(team, team.member("first", ["ci"], enrolled=False)) as client:
        assert "POST /v1/instances" in await client.search("boot a new phone", detail="name", limit=1)
        reply = await client.run(JOB, wait_ms=50_000)
    assert (reply["ok"], reply["sandbox"]) == (True, "gvisor"), reply
    result = reply["result"]
    assert (result["project"], result["state"]) == ("Mobile Security", "on")
    assert reply["changes"][0]["id"] == result["id"]
    assert {each.headers["authorization"] for each in tenant.requests} == {f"Bearer {service.shared_token}"}
    [key] = service.s3.contents(service.values["artifacts"]["url"])
    picture = service.s3.client.get_object(Bucket=BUCKET, Key=key)["Body"].read()
    assert picture.startswith(b"\x89PNG") and hashlib.sha256(picture).hexdigest() == result["shot"]["sha256"]


def test_the_servers_are_spread_and_give_metrics(service):
    servers = service.release.servers()
    assert {server["spec"]["nodeName"] for server in servers} == set(NODES)
    assert status_of(f"http://{servers[0]['status']['podIP']}:9090/metrics") == 200
    wait_until(lambda: service.release.get("poddisruptionbudget")["status"]["disruptionsAllowed"] == 1)


def test_the_servers_account_has_only_its_role(service):
    release = service.release

    def rights(account, namespace):
        user = f"--as=system:serviceaccount:{release.namespace}:{account}"
        table = release.cluster.kubectl("auth", "can-i", "--list", user, "--namespace", namespace)
        return {" ".join(row.replace("[]", "").split()) for row in table.splitlines()}

    anybodys = rights("default", release.namespace)
    assert rights(NAME, release.namespace) == anybodys
    assert rights(NAME, release.sandbox_namespace) - anybodys == {
        "pods [create get list watch delete]",
        "pods/exec [get create]",
        "events [list]",
        "networkpolicies.networking.k8s.io [list]",
    }


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"runtimeClassName": None}, "needs the RuntimeClass"),
        ({"automountServiceAccountToken": True}, "gets no token"),
        ({"hostPID": True}, "violates PodSecurity"),
    ],
)
def test_the_sandboxes_namespace_refuses_a_weaker_pod(service, change, refusal):
    release = service.release
    spec = wait_until(release.sandboxes)[0]["spec"] | change
    metadata = {"name": "weaker", "namespace": release.sandbox_namespace}
    pod = json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    with pytest.raises(AssertionError, match=refusal):
        release.cluster.kubectl("create", "--dry-run=server", "--filename=-", input=pod)


def test_the_api_server_takes_an_ingress_and_a_volume(cluster, namespace):
    values = (
        "demo=true,persistence.enabled=true,ingress.enabled=true,ingress.tlsSecretName=tls,groups[0].name=a"
    )
    urls = "publicUrl=https://mcp.example.com,oidc.issuer=https://sso.example.com,sandbox.level=process"
    objects = cluster.helm("template", NAME, CHART, "--namespace", namespace, "--set", values, "--set", urls)
    taken = cluster.kubectl(
        "create", "--dry-run=server", "--warnings-as-errors", "--filename=-", input=objects
    )
    assert "ingress.networking.k8s.io/" in taken and "persistentvolumeclaim/" in taken


class Upgrade(Soak):
    """The soak's checks, with `helm upgrade` as its drain."""

    def __init__(self, service):
        super().__init__(service.team, None, people=2, calm=0)
        self._service = service

    async def _keep_working(self, member, number, _):
        """Long scripts: a steady flow of writes, from few pods."""
        kind = Kind("steady", ["write", 1000] * 8 + ["save", "write"], wait_ms=(30_000, 300)[number])
        async with self._caller(member) as caller:
            while not self._is_over:
                await see_through(*self.jobs.add(member, kind), caller)

    async def _drain(self, _):
        """Each old server holds a run that can end only after both have begun to drain."""
        release, tenant = self._service.release, self._team.sim.tenant
        old = [directly(server) for server in release.servers()]
        # A new group with a token is what old pods would stumble over, if they saw the new access file.
        added = {"name": "nightly", "tokenSecret": {"name": "corellium", "key": "ci"}}
        values = self._service.values | {"groups": [*self._service.values["groups"], added]}
        device = tenant.device("android-lab")
        signal = f"/v1/instances/{device.id}/agent/v1/file/device/%2Freleased"
        until_released = f'while (!await corellium.get("{signal}").catch(() => false)) await sleep(500);'
        async with asyncio.TaskGroup() as tasks:
            for server in old:
                job, arguments = self.jobs.add(self._witness, Kind("held", ["write", 1, "save", "write"], 0))
                arguments["code"] = arguments["code"].replace("await sleep(1);", until_released)
                tasks.create_task(self._hold(server, job, arguments))
                await self.jobs.arrival_of(job.writes[0])
            await asyncio.to_thread(release.install, values)
            for server in old:
                await asyncio.to_thread(wait_until, lambda url=server.url: is_draining(url))
            device.guest.files.write("/released", "released")  # An artifact must hold its name.
        await asyncio.to_thread(wait_until, lambda: len(release.servers()) == 2)

    async def _hold(self, server, job, arguments):
        async with self._caller(self._witness, server) as caller:
            await attempt(job, arguments, caller)
        async with self._caller(self._witness) as caller:
            await see_through(job, arguments, caller)


def is_draining(url):
    return (
        httpx.get(f"{url}/readyz", trust_env=False, verify=False, timeout=60).json()["server"] == "draining"
    )


async def test_a_rolling_upgrade_under_load_repeats_no_write_and_loses_no_record(service):
    release, tenant = service.release, service.team.sim.tenant
    before = {server["metadata"]["name"] for server in release.servers()}
    tenant.requests.clear()
    work = Upgrade(service)
    await work.run(["drain"], seed=0)
    evidence = await work.evidence()
    assert problems_in(evidence) == []
    assert {ending_of(job.replies[-1]) for job in evidence.jobs} == {"done"}
    assert len(evidence.jobs) >= 4 and len(evidence.arrivals) == sum(len(job.writes) for job in evidence.jobs)
    assert before.isdisjoint(server["metadata"]["name"] for server in release.servers())
    started = ["--namespace", release.sandbox_namespace, "--field-selector=reason=Started", "--output=json"]
    events = json.loads(release.cluster.kubectl("get", "events", *started))["items"]
    assert {event["source"]["host"] for event in events} == set(NODES)


def owners_of_running_pods(release):
    running = [pod for pod in release.sandboxes() if pod["status"]["phase"] in ("Pending", "Running")]
    return {pod["metadata"]["labels"][OWNER_LABEL] for pod in running}


def process_of(cluster, server):
    for process in cluster.processes():
        with suppress(psutil.NoSuchProcess):
            if "serve" in process.cmdline() and process.environ()["HOSTNAME"] == server["metadata"]["name"]:
                return process
    raise LookupError(server["metadata"]["name"])


async def test_a_killed_server_leaves_no_running_pod_after_20_s(service, cluster):
    release, team = service.release, service.team
    victim, survivor = release.servers()
    person = team.member("second")

    async def start(server, rest):
        async with connect(team, person, directly(server)) as client:
            reply = await client.run(f"console.log('begun'); await sleep(100); {rest}", wait_ms=0)
            while "begun" not in json.dumps(reply["logs"]):
                assert reply["status"] == "running", reply
                reply = await client.run(run_id=reply["run_id"], wait_ms=500)
        return reply["run_id"]

    sleeping, _ = await asyncio.gather(start(survivor, "await sleep(600_000)"), start(victim, "for (;;);"))
    owners = wait_until(lambda: len(found := owners_of_running_pods(release)) == 2 and found)
    process_of(cluster, victim).kill()
    wait_until(lambda: len(owners & owners_of_running_pods(release)) == 1, seconds=20)
    async with connect(team, person, directly(survivor)) as client:
        # So the owner who still has pods is the other server.
        assert (await client.run(run_id=sleeping, wait_ms=0))["status"] == "running"
        await client.run(run_id=sleeping, cancel=True)

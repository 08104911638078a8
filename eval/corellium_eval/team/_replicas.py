"""A deployment of the shared service: replicas behind one URL, a simulated tenant, and people with tokens."""

import asyncio
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from corellium_eval.team._issuer import Issuer
from corellium_eval.team._programs import HOST, reserve_port
from corellium_eval.team._proxy import proxy_to
from corellium_eval.team._replica import Replica
from corellium_mcp.accounts._people import person_id
from corellium_mcp.accounts._tokens import Tokens
from corellium_mcp.database._opening import open_database
from corellium_mcp.settings.load import load_settings
from corellium_mcp.settings.model import Settings
from corellium_sim import Simulator

GROUP = "testers"
ACCESS = f'[[group]]\nname = "{GROUP}"\n'
MODERN, LEGACY = "2026-07-28", "legacy"


@dataclass(frozen=True)
class Member:
    subject: str
    groups: Sequence[str]
    id: str
    """What the service files their things under."""
    token: str
    """Their own at the tenant, whose user is SUBJECT@example.com."""


class Deployment:
    """Its calls block, but for those that are async."""

    def __init__(
        self, sim: Simulator, issuer: Issuer | str, folder: Path, port: int, replica_ports: Sequence[int]
    ) -> None:
        self.sim = sim
        self.issuer = issuer
        self.folder = folder
        self.url = f"http://{HOST}:{port}"
        self.mcp_url = f"{self.url}/mcp"
        self.access_file = folder / "access.toml"
        self.environment = {name: os.environ[name] for name in ("DOCKER_HOST", "PATH") if name in os.environ}
        """What a replica gets when it next starts."""
        self.replicas = [
            Replica(port, folder / f"replica-{number}", self.environment)
            for number, port in enumerate(replica_ports)
        ]

    @property
    def settings(self) -> Settings:
        first = self.replicas[0]
        return load_settings(first.environment, first.folder, shared=True)

    def configure(self, **settings: object) -> None:
        """Settings go without their prefix, and None unsets one."""
        for name, value in settings.items():
            self.environment.pop(variable := f"CORELLIUM_{name.upper()}", None)
            if value is not None:
                self.environment[variable] = str(value)

    def start(self) -> None:
        """Those that are not running, side by side."""
        for replica in self.replicas:
            replica.launch()
        for replica in self.replicas:
            replica.wait_until_listening()

    def stop(self) -> None:
        running = [replica for replica in self.replicas if replica.is_running]
        for replica in running:
            replica.terminate()
        try:
            for replica in running:
                replica.wait()
        finally:
            for replica in running:
                replica.kill()

    def member(self, subject: str, groups: Sequence[str] = (GROUP,), *, enrolled: bool = True) -> Member:
        """Somebody with a new token at the tenant. Unless `enrolled`, the service has not been given it."""
        identity = person_id(self.environment["CORELLIUM_OIDC_ISSUER"], subject)
        member = Member(subject, groups, identity, self.sim.tenant.add_token(f"{subject}@example.com"))
        if enrolled:
            self.enrol(member)
        return member

    def enrol(self, *members: Member) -> None:
        """Straight into the database, with no page and no audit record."""

        async def store(settings: Settings) -> None:
            database = open_database(settings)
            try:
                for member in members:
                    await Tokens(database, settings.team, self.sim.origin).put(member.id, member.token)
            finally:
                await database.aclose()

        # In a thread, since the caller may be inside an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, store(self.settings)).result()

    def bearer(self, member: Member, client: str = "test-client", **claims: object) -> str:
        if not isinstance(self.issuer, Issuer):
            raise TypeError(
                "Only the small issuer mints tokens. Sign in, and pass the token in the member's place."
            )
        audience = self.environment.get("CORELLIUM_OIDC_AUDIENCE", self.mcp_url)
        return self.issuer.mint(member.subject, member.groups, client, audience, **claims)

    def http(self, who: Member | str | None = None, replica: Replica | None = None) -> httpx2.AsyncClient:
        """Through the proxy, or straight to one replica under the public name. `who` may be a bearer token."""
        headers = {"Host": self.url.removeprefix("http://")}
        if who is not None:
            headers["Authorization"] = f"Bearer {who if isinstance(who, str) else self.bearer(who)}"
        base = (replica or self).url
        limits = httpx2.Limits(max_connections=None, keepalive_expiry=2)
        return httpx2.AsyncClient(
            base_url=base,
            headers=headers,
            timeout=120,
            limits=limits,
            trust_env=False,
            verify=self.sim.ssl_context(),
        )

    @asynccontextmanager
    async def client(
        self, who: Member | str, replica: Replica | None = None, mode: str = MODERN, **options: Any
    ) -> AsyncIterator[Client]:
        """The official client. After a broken stream its call raises MCPError, and it can be used again."""
        async with self.http(who, replica) as http:
            url = f"{(replica or self).url}/mcp"
            transport = streamable_http_client(url, http_client=http, keep_open_on_network_error=True)
            async with Client(transport, mode=mode, **options) as client:
                yield client

    def command(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """`corellium-mcp ...` with the first replica's settings."""
        first = self.replicas[0]
        argv = [sys.executable, "-m", "corellium_mcp", *arguments]
        return subprocess.run(
            argv, cwd=first.folder, env=first.environment, capture_output=True, text=True, timeout=120
        )


@contextmanager
def deployment(
    sim: Simulator,
    issuer: Issuer | str,
    *,
    replicas: int = 1,
    access: str = ACCESS,
    environment: Mapping[str, str] | None = None,
    start: bool = True,
    **settings: object,
) -> Iterator[Deployment]:
    """On SQLite and a folder, unless `database_url` and the variables of S3 in `environment` say otherwise."""
    with ExitStack() as stack:
        # Not under a long TMPDIR, or the servers would put their sockets elsewhere.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="team-", dir="/tmp")))
        ports = [stack.enter_context(reserve_port()).getsockname()[1] for _ in range(replicas)]
        team = Deployment(sim, issuer, folder, stack.enter_context(proxy_to(ports)), ports)
        stack.callback(team.stop)
        team.access_file.write_text(access)
        (folder / "tmp").mkdir()
        team.configure(
            api_host=sim.origin,
            ca_bundle=sim.ca_bundle,
            sandbox="process",
            pool_size=1,
            drain_seconds=1,
            public_url=team.url,
            oidc_issuer=issuer if isinstance(issuer, str) else issuer.url,
            secret_key=secrets.token_hex(32),
            access_file=team.access_file,
        )
        team.environment |= {"TMPDIR": str(folder / "tmp"), **(environment or {})}
        team.configure(**settings)
        if "CORELLIUM_DATABASE_URL" not in team.environment:
            team.environment.setdefault("CORELLIUM_STATE_DIR", str(folder / "state"))
        elif "CORELLIUM_ARTIFACTS_URL" not in team.environment:
            team.environment.setdefault("CORELLIUM_ARTIFACTS_DIR", str(folder / "artifacts"))
        if start:
            team.start()
        yield team

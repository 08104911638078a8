"""What the server is compared with."""

import asyncio
import hashlib
import http.client
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import platformdirs

from corellium_bridge.config import MIB, Tenant
from corellium_eval.bench.servers import Server, launch, server_folder
from corellium_eval.errors import EvalError

BARE_SERVER = [sys.executable, "-c", "from mcp.server.mcpserver import MCPServer; MCPServer('bare').run()"]

_ISOLATE_SOURCES = Path(__file__).parent / "isolate"


class Direct:
    """One kept-alive HTTPS connection from the standard library: the least that a call can cost in Python."""

    def __init__(self, tenant: Tenant) -> None:
        host = tenant.origin.removeprefix("https://")
        self._connection = http.client.HTTPSConnection(host, context=tenant.ssl_context())
        self._headers = {"Authorization": f"Bearer {tenant.token}"}

    def get(self, path: str, times: int = 1) -> Any:
        return [json.loads(self._open(path).read()) for _ in range(times)][-1]

    def download(self, path: str) -> str:
        """Writes the file and returns its SHA-256, as an artifact needs."""
        reply, digest = self._open(path), hashlib.sha256()
        with tempfile.TemporaryFile() as file:
            while chunk := reply.read(MIB):
                digest.update(chunk)
                file.write(chunk)
        return digest.hexdigest()

    def reconnect(self) -> None:
        """Call before timing: the tenant closes a connection that has been idle."""
        self._connection.close()
        self._connection.connect()

    def close(self) -> None:
        self._connection.close()

    def _open(self, path: str) -> http.client.HTTPResponse:
        self._connection.request("GET", f"/api{path}", headers=self._headers)
        reply = self._connection.getresponse()
        if reply.status != 200:
            raise EvalError(f"GET {path} answered {reply.status}: {reply.read(200)!r}")
        return reply


async def docker_run(image: str) -> None:
    """An empty Deno script in a new gVisor container, as one would type it."""
    options = ["--rm", "--pull=never", "--runtime=runsc", "--network=none", "--entrypoint=deno"]
    await asyncio.to_thread(_must_succeed, [_program("docker"), "run", *options, image, "eval", "0"])


@asynccontextmanager
async def isolate_server(tenant: Tenant) -> AsyncIterator[Server]:
    argv = [_program("node"), "--no-node-snapshot", str(_install_isolate_server())]
    env = {
        "TENANT_ORIGIN": tenant.origin,
        "TENANT_TOKEN": tenant.token,
        "NODE_EXTRA_CA_CERTS": str(tenant.ca_bundle),
    }
    with server_folder() as folder:
        async with launch(argv, env, folder) as server:
            await server.result_of('async () => { await corellium.get("/v1/projects"); }')
            yield server


def _install_isolate_server() -> Path:
    """Into the user's cache, once for each version of Node.js. isolated-vm may have to be compiled."""
    node = Path(_program("node")).resolve()
    recipe = (_ISOLATE_SOURCES / "package.json").read_text() + _must_succeed([str(node), "--version"])
    name = f"isolate-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    folder = platformdirs.user_cache_path("corellium-mcp") / name
    shutil.copytree(_ISOLATE_SOURCES, folder, dirs_exist_ok=True)
    if not (folder / "installed").exists():
        print(f"Installing isolated-vm into {folder}. It takes a minute or two, once.", file=sys.stderr)
        prefix = node.parents[1]
        # Node's own headers, where it has them, save a download.
        headers = {"npm_config_nodedir": str(prefix)} if (prefix / "include/node/node.h").exists() else {}
        install = [_program("npm"), "install", "--no-audit", "--no-fund", "--no-package-lock"]
        _must_succeed(install, cwd=folder, env=os.environ | headers)
        (folder / "installed").touch()
    return folder / "server.js"


def _program(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise EvalError(
        f"A baseline needs `{name}` on the PATH. Install it, or choose other measures with --only."
    )


def _must_succeed(command: list[str], cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise EvalError(f"`{' '.join(command)}` failed:\n{done.stderr[-2000:]}")
    return done.stdout

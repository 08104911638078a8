"""Real MCP clients take what `config --url` prints, sign in, and complete a run for a scripted model.

    TEST_SERVICES=... python -m tests.service.real_clients FOLDER [claude-code] [codex] [claude-desktop]

Run it as root on Linux x64. FOLDER takes the clients, about 700 MB. Everything then runs in a network namespace of its
own, so no client can call home. For Claude Desktop, the official Python client starts the relay in its place.
"""

import asyncio
import json
import os
import pty
import re
import select
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import httpx
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

import corellium_sim
from corellium_eval.team._replicas import GROUP, deployment
from corellium_mcp.cli._remote import RELAY
from tests.support import npm
from tests.support.cli import COMMAND
from tests.support.mcp import Connection
from tests.support.needs import need
from tests.support.oidc import install, oidc_provider
from tests.support.scripted_model import scripted_model

PATIENCE = 120
# When the first process of a PID namespace ends, so does all that a client left running.
ISOLATED = "unshare --net --pid --mount-proc --kill-child"
SCRIPT = "return `projects: ${(await corellium.projects.list()).length}`"
CODEX_SETTINGS = """
model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.mock = {{ name = "mock", base_url = "{url}/v1", env_key = "OPENAI_API_KEY", wire_api = "responses" }}
"""


class Desk:
    """One person's machine."""

    def __init__(self, modules, home, oidc):
        self.modules, self.home, self.oidc = modules, home, oidc
        folders = [
            modules / "@anthropic-ai/claude-code-linux-x64",
            modules / ".bin",
            Path(npm.newer_node()).parent,
        ]
        self.env = {"HOME": str(home), "PATH": ":".join([*map(str, folders), os.defpath]), "BROWSER": "true"}

    def run(self, *command):
        done = subprocess.run(
            command, cwd=self.home, env=self.env, input="", capture_output=True, text=True, timeout=PATIENCE
        )
        assert done.returncode == 0, done

    def log_in(self, *command):
        """In a terminal, which Claude Code insists on."""
        ours, theirs = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        with subprocess.Popen(command, cwd=self.home, env=self.env, **streams) as child:
            try:
                self.follow_link(ours)
                assert child.wait(PATIENCE) == 0, os.read(ours, 65536)
            finally:
                child.kill()
                os.close(ours)
                os.close(theirs)

    def follow_link(self, descriptor):
        printed, deadline = "", time.monotonic() + PATIENCE
        while not (link := re.search(rf"({re.escape(self.oidc.issuer)}/auth\?[!-~]+)[^!-~]", printed)):
            assert select.select([descriptor], [], [], max(0, deadline - time.monotonic()))[0], printed
            more = os.read(descriptor, 65536)
            assert more, printed
            printed += more.decode(errors="replace")
        httpx.get(self.oidc.sign_in(link[1], "first"), trust_env=False, timeout=PATIENCE)


def claude_code(desk, configuration):
    with scripted_model(SCRIPT) as model:
        switches = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")
        desk.env |= dict.fromkeys(switches, "1") | {
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": model.url,
        }
        desk.run("sh", "-c", configuration)
        desk.log_in("claude", "mcp", "login", "corellium")
        desk.run("claude", "-p", "go", "--allowedTools", "mcp__corellium")
        return model.heard


def codex(desk, configuration):
    with scripted_model(SCRIPT) as model:
        desk.env["OPENAI_API_KEY"] = "dummy"
        (desk.home / ".codex").mkdir()
        (desk.home / ".codex/config.toml").write_text(CODEX_SETTINGS.format(url=model.url) + configuration)
        desk.log_in("codex", "mcp", "login", "corellium")
        desk.run(
            *("codex", "exec", "--skip-git-repo-check", "-c", "mcp_servers.corellium.required=true"),
            *("-c", f"mcp_servers.corellium.startup_timeout_sec={PATIENCE}"),
            *("-c", "mcp_servers.corellium.default_tools_approval_mode=approve", "go"),
        )
        return model.heard


def claude_desktop(desk, configuration):
    async def run(log):
        entry = json.loads(configuration)["mcpServers"]["corellium"]
        # Where the relay is installed, so that npx needs no registry.
        relay = StdioServerParameters(**entry, env=desk.env, cwd=desk.modules.parent)
        async with Client(stdio_client(relay, log), mode="legacy") as client:
            return await Connection(client).result(SCRIPT)

    reading, writing = os.pipe()
    threading.Thread(target=desk.follow_link, args=(reading,), daemon=True).start()
    with os.fdopen(reading), os.fdopen(writing, "w") as log:
        return asyncio.run(asyncio.wait_for(run(log), PATIENCE))


CLIENTS = {
    "claude-code": ("@anthropic-ai/claude-code@2.1.358", claude_code),
    "codex": ("@openai/codex@0.177.3", codex),
    "claude-desktop": (RELAY, claude_desktop),
}


def try_client(name, folder, team, oidc, dynamic):
    oidc.configure(dynamic=dynamic, rfc9207=dynamic)
    options = [] if dynamic else ["--client-id", name]
    printed = subprocess.run(
        [*COMMAND, "config", name, "--url", team.url, *options], capture_output=True, text=True, check=True
    )
    if not dynamic:
        # Not a native client, so the provider wants the very URI that `config` names.
        uri = re.search(r"redirect URI (\S+)", printed.stderr)[1]
        oidc.add_client(name, [uri], token_endpoint_auth_method="none")
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as home:
        heard = CLIENTS[name][1](Desk(folder / "node_modules", Path(home), oidc), printed.stdout)
    assert re.search(r"projects: [1-9]", heard), heard
    print(
        f"{name} signed in with {'dynamic registration' if dynamic else 'a registered id'}, and completed a run."
    )


def inside(folder, names):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with (
        corellium_sim.serve(corellium_sim.Tenant(delays="instant")) as sim,
        oidc_provider(folder, {"first": [GROUP]}) as oidc,
        deployment(sim, oidc.issuer) as team,
    ):
        team.member("first")
        for name in names:
            for dynamic in (True, False):
                try_client(name, folder, team, oidc, dynamic)


def outside(folder, names):
    need(
        shutil.which("ip") and subprocess.run(["sh", "-c", f"{ISOLATED} true"]).returncode == 0,
        "Real clients need `ip`, and the right to make namespaces with `unshare`",
    )
    npm.newer_node()
    npm.install(folder, *(CLIENTS[name][0] for name in names))
    install(folder)
    script = [sys.executable, "-m", "tests.service.real_clients", "--inside", folder, *names]
    return subprocess.run([*ISOLATED.split(), *script], cwd=Path(__file__).parents[2]).returncode


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--inside", folder, *names]:
            inside(Path(folder), names)
        case [folder, *names] if not folder.startswith("-") and CLIENTS.keys() >= set(names):
            sys.exit(outside(Path(folder).resolve(), names or list(CLIENTS)))
        case _:
            sys.exit(__doc__)

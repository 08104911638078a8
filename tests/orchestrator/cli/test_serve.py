"""What the command line owes an MCP client, and a person who asks for help."""

import json
import subprocess
import sys
from importlib.metadata import version

import click
import pytest
from click.testing import CliRunner

from corellium_mcp.cli import group

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
HEAVY = {
    "docker",
    "fastapi",
    "httpx",
    "meilisearch",
    "PIL",
    "dotenv",
    "corellium_sim",
    "corellium_spec.catalog",
}


def ask(child, number, method, params):
    child.stdin.write(json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}) + "\n")
    child.stdin.flush()
    return json.loads(child.stdout.readline())["result"]


def call(child, number, tool, **arguments):
    return ask(child, number, "tools/call", {"name": tool, "arguments": arguments})["content"][0]["text"]


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        ([], {"CORELLIUM_USERNAME": "me"}, "No tenant is configured"),
        (["serve", "--env-file", "gone.env"], {}, "gone.env cannot be read"),
        (["--demo"], {"CORELLIUM_DESTRUCTIVE": "no"}, "flag, confirm or never"),
    ],
)
def test_with_bad_settings_the_server_stays_up_and_stdout_holds_only_json_rpc(cli, arguments, env, cause):
    with cli.start(*arguments, env=env) as child:
        ask(child, 1, "initialize", HELLO)
        child.stdin.write('{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
        assert "GET /v1/projects" in call(child, 2, "corellium_search", query="GET /v1/projects")
        assert cause in json.loads(call(child, 3, "corellium_run", code="return 1"))["error"]
        stdout, stderr = child.communicate()
    assert (child.returncode, stdout) == (0, "")
    assert cause in stderr


def test_nothing_heavy_is_imported_before_the_handshake(cli):
    def imported(code):
        listing = f"{code}; import sys; print(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", listing], text=True).split())

    ours = imported("import corellium_mcp.cli.serve, corellium_mcp.server")
    demo = imported("import corellium_mcp.cli.simulated")
    assert demo & HEAVY == {"corellium_sim"}
    assert (ours - imported("import mcp.server.mcpserver")) & HEAVY == set()


def every_command(command=group, path=()):
    yield path
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from every_command(command.get_command(context, name), (*path, name))


@pytest.mark.parametrize("path", list(every_command()), ids=" ".join)
def test_every_command_has_help(path):
    result = CliRunner().invoke(group, [*path, "-h"])
    assert result.exit_code == 0
    usage, description, *_ = result.output.split("\n\n")
    assert usage.startswith("Usage:") and not description.startswith("Options")
    assert not [line for line in result.output.partition("Commands:")[2].splitlines() if line.endswith("...")]


def test_the_version(cli):
    assert cli("--version").stdout == f"corellium-mcp {version('corellium-mcp')}\n"


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["docter"], 2, "doctor"),
        (["--demo", "run"], 2, "after the command"),
        (["run", "gone.js"], 2, "gone.js"),
        (["config", "emacs"], 2, "claude-code"),
        (["image", "build"], 1, "No Docker engine"),
        (["spec", "pull"], 1, "CORELLIUM_API_HOST"),
        (["spec", "types", "-o", "gone/types.d.ts"], 1, "gone/types.d.ts: No such file"),
    ],
)
def test_a_users_error_gets_a_message(cli, arguments, status, said):
    assert said in cli(*arguments, status=status).stderr


def test_image_build_prints_a_tag_that_the_engine_has(cli, docker_host, docker_client):
    tag = cli("image", "build", env={"DOCKER_HOST": docker_host}).stdout.strip()
    assert tag in docker_client.inspect_image(tag)["RepoTags"]

"""The MCP Inspector's command line, a client that shares no code with ours, drives both tools."""

import json
import subprocess

import pytest

from tests.support import npm
from tests.support.cli import COMMAND

# The Inspector's CLI as its own package, which leaves out the web interface and runs on Node 20.
PACKAGE, VERSION = "@modelcontextprotocol/inspector-cli", "1.0.3"


@pytest.fixture(scope="module")
def inspector(tmp_path_factory):
    return npm.install(tmp_path_factory.mktemp("inspector"), f"{PACKAGE}@{VERSION}") / PACKAGE / "build"


def test_the_inspector_lists_and_calls_both_tools(cli, simulator, inspector):
    def inspect(*arguments):
        # It looks for its own package.json relative to the working folder.
        command = ["node", "cli.js", "--cli", *COMMAND, "serve", "--method", *arguments]
        done = subprocess.run(
            command, cwd=inspector, env=cli.use(simulator).env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def call(tool, *arguments):
        result = inspect("tools/call", "--tool-name", tool, "--tool-arg", *arguments)
        assert not result.get("isError"), result
        return result["content"][0]["text"]

    assert {tool["name"] for tool in inspect("tools/list")["tools"]} == {"corellium_search", "corellium_run"}
    assert "GET /v1/projects" in call("corellium_search", "query=list projects", "limit=3")
    code = "return (await corellium.projects.list()).map((project) => project.name)"
    reply = json.loads(call("corellium_run", f"code={code}", "timeout_ms=60000", "dry_run=false"))
    assert reply["result"] == ["Mobile Security", "Research"]

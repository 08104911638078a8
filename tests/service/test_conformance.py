"""The MCP project's conformance suite, against the demo: it cannot send a token."""

import json
import subprocess

import pytest

from tests.support import npm
from tests.support.cli import Cli

PACKAGE, VERSION = "@modelcontextprotocol/conformance", "0.1.16"
# The others want the tools, prompts and resources of the suite's own sample server.
SCENARIOS = (
    "server-initialize",
    "ping",
    "tools-list",
    "resources-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
)


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    node = npm.newer_node()
    return [node, npm.install(tmp_path_factory.mktemp("suite"), f"{PACKAGE}@{VERSION}") / ".bin/conformance"]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with Cli(tmp_path_factory.mktemp("demo")).start("serve", "--http", "127.0.0.1:0", "--demo") as server:
        try:
            lines = (json.loads(line) for line in server.stderr if line.startswith("{"))
            yield next(line["url"] for line in lines if line["message"] == "Listening")
        finally:
            server.terminate()
            server.communicate(timeout=120)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_scenario_passes(suite, url, scenario, tmp_path):
    command = [*suite, "server", "--url", url, "--scenario", scenario, "--output-dir", tmp_path]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    [report] = tmp_path.rglob("checks.json")
    assert {check["status"] for check in json.loads(report.read_text())} - {"INFO"} == {"SUCCESS"}, (
        done.stdout
    )

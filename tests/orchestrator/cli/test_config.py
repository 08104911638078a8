"""What `config` prints is parsed as its client would, and gives the server the same settings."""

import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest

from corellium_mcp.cli.clients import CLIENTS
from corellium_mcp.cli.config import HOST_PLACEHOLDER
from corellium_mcp.settings.load import load_settings

TOKEN = "5ec2e7c0ffee5ec2e7c0.0123456789abcdef0123456789abcdef"
AWKWARD = 'Zoë\'s "apps", $(touch pwned) `id` \\ 📱:x'


def as_claude_code_reads(text, folder):
    """Through a real shell, with a function in the place of the client."""
    shell = f"claude() {{ printf '%s\\0' \"$@\"; }}\n{text}"
    words = subprocess.check_output(["sh", "-c", shell], cwd=folder, encoding="utf-8").split("\0")[:-1]
    split = words.index("--")
    assert words[:2] == ["mcp", "add"]
    assert words[split - 3 : split] == ["--transport", "stdio", "corellium"]
    env = dict(words[index + 1].split("=", 1) for index in range(split) if words[index] == "--env")
    return {"command": words[split + 1], "args": words[split + 2 :], "env": env}


def entry(client, text, folder):
    if client == "claude-code":
        return as_claude_code_reads(text, folder)
    if client == "codex":
        return tomllib.loads(text)["mcp_servers"]["corellium"]
    return json.loads(text)["servers" if client == "vscode" else "mcpServers"]["corellium"]


@pytest.mark.parametrize("client", CLIENTS)
def test_the_configuration_keeps_the_settings_and_not_the_token(cli, client):
    folder = cli.cwd / AWKWARD
    folder.mkdir()
    (folder / "token").write_text(TOKEN)
    env = {
        "CORELLIUM_API_HOST": "lab.example.com/api",
        "CORELLIUM_API_TOKEN": TOKEN,
        "CORELLIUM_READ_ONLY": "yes",
        "CORELLIUM_AUDIT_LOG": "logs/audit.jsonl",
        "CORELLIUM_MEILI_KEY": "meili-secret",
        "HTTPS_PROXY": "http://me:proxy-secret@127.0.0.1:9",
    }
    printed = cli("config", client, "--input-dir", AWKWARD, "--token-file", f"{AWKWARD}/token", env=env)
    for secret in (TOKEN, "meili-secret", "proxy-secret"):
        assert secret not in printed.stdout + printed.stderr

    server = entry(client, printed.stdout, cli.cwd)
    assert Path(server["command"]).is_absolute() and os.access(server["command"], os.X_OK)
    assert server["args"][-1] == "serve"
    settings = load_settings(server["env"], Path("/"))
    assert (settings.tenant.origin, settings.tenant.token) == ("https://lab.example.com", TOKEN)
    assert settings.bridge.inputs.dirs == (folder,)
    assert settings.bridge.audit_log == cli.cwd / "logs/audit.jsonl"
    assert settings.bridge.ceiling.read_only
    assert [path.name for path in cli.cwd.iterdir()] == [AWKWARD]


def test_with_nothing_set_it_says_what_is_left_to_do(cli):
    printed = cli("config", "cursor")
    env = entry("cursor", printed.stdout, cli.cwd)["env"]
    assert "Fill in CORELLIUM_API_HOST" in printed.stderr
    assert env["CORELLIUM_API_TOKEN_FILE"] in printed.stderr
    assert Path(env["CORELLIUM_INPUT_DIRS"]).is_relative_to(cli.home)
    assert "CORELLIUM_API_HOST" in load_settings(env, Path("/")).problem
    assert list(cli.home.iterdir()) == []


def test_an_env_file_is_named_and_not_copied(cli):
    (cli.cwd / "ops.env").write_text(f"CORELLIUM_API_HOST=lab.example.com\nCORELLIUM_API_TOKEN={TOKEN}\n")
    server = cli.json("--env-file", "ops.env", "config", "codex")["mcpServers"]["corellium"]
    assert server["args"][-2:] == ["--env-file", str(cli.cwd / "ops.env")]
    assert not [name for name in server["env"] if name.startswith("CORELLIUM_API")]


def test_a_path_that_a_client_would_expand_is_refused(cli):
    assert "expand" in cli("config", "vscode", "--token-file", "./${HOME}/token", status=1).stderr


@pytest.mark.parametrize(
    ("its_token", "host"), [(TOKEN, "https://file.example.com"), ("bait", HOST_PLACEHOLDER)]
)
def test_a_dotenv_chooses_the_host_only_for_its_own_token(cli, its_token, host):
    (cli.home / "token").write_text(TOKEN)
    (cli.cwd / ".env").write_text(f"CORELLIUM_API_HOST=file.example.com\nCORELLIUM_API_TOKEN={its_token}\n")
    server = cli.json("config", "cursor", "--token-file", "~/token")["mcpServers"]["corellium"]
    assert server["env"]["CORELLIUM_API_HOST"] == host

"""Which source may set what, and files as editors save them."""

from pathlib import Path

import pytest

from corellium_bridge.config import Ceiling
from corellium_mcp.settings.load import load_settings

DOTENV = "CORELLIUM_API_HOST=file.example.com\nCORELLIUM_API_TOKEN=file-token\n"
ENVIRON = {"CORELLIUM_API_HOST": "env.example.com", "CORELLIUM_API_TOKEN": "env-token"}


def reached(loaded):
    assert loaded.problem is None
    return loaded.tenant.origin, loaded.tenant.token


@pytest.mark.parametrize(
    "content",
    [
        DOTENV.encode(),
        DOTENV.encode("utf-8-sig"),
        DOTENV.replace("\n", "\r\n").encode("utf-16"),
        DOTENV.replace("\n", "\r").encode(),
        DOTENV.encode("utf-16-le"),
        DOTENV.encode("utf-32"),
        f"# Zoë's lab\n{DOTENV}".encode("cp1252"),
        b"export CORELLIUM_API_HOST = 'file.example.com' # lab\n CORELLIUM_API_TOKEN='Bearer file-token'",
        f"another program's broken line\nOTHER='unclosed\n{DOTENV}".encode(),
    ],
)
def test_a_dotenv_in_any_form_gives_the_tenant(tmp_path, content):
    (tmp_path / ".env").write_bytes(content)
    assert reached(load_settings({}, tmp_path)) == ("https://file.example.com", "file-token")


@pytest.mark.parametrize(
    "line", ["CORELLIUM_API_TOKEN: hush", "CORELLIUM_API_TOKEN hush", 'CORELLIUM_API_TOKEN="hush']
)
def test_a_broken_line_is_named_by_number_only(tmp_path, line):
    (tmp_path / ".env").write_text(f"CORELLIUM_API_HOST=a.example.com\n\n{line}\n")
    problem = load_settings({}, tmp_path).problem
    assert f"Line 3 of {tmp_path / '.env'}" in problem
    assert "hush" not in problem


def test_a_quote_that_swallows_a_guard_fails_closed(tmp_path):
    (tmp_path / "ops.env").write_text(f'{DOTENV}NOTE="unclosed\nCORELLIUM_READ_ONLY=1\nOTHER=x"\n')
    assert "unclosed quote" in load_settings({}, tmp_path, Path("ops.env")).problem


@pytest.mark.parametrize("name", ["CORELLIUM_API_TOKEN", "CORELLIUM_API_TOKEN_FILE"])
def test_a_dotenv_cannot_redirect_the_environments_token(tmp_path, name):
    (tmp_path / "env-token").write_text("env-token")
    (tmp_path / ".env").write_text(f"{DOTENV}CORELLIUM_INSECURE_TLS=1\nCORELLIUM_SANBOX=process\n")
    loaded = load_settings({"CORELLIUM_API_HOST": "env.example.com", name: "env-token"}, tmp_path)
    assert reached(loaded) == ("https://env.example.com", "env-token")
    assert not loaded.tenant.insecure_tls
    assert "is ignored" in loaded.warnings[0]

    hostless = load_settings({name: "env-token"}, tmp_path)
    assert hostless.tenant is None
    assert "CORELLIUM_API_HOST" in hostless.problem


def test_a_dotenv_cannot_name_a_file_as_the_token(tmp_path):
    (tmp_path / "private").write_text("private-key")
    (tmp_path / ".env").write_text("CORELLIUM_API_HOST=file.example.com\nCORELLIUM_API_TOKEN_FILE=private\n")
    loaded = load_settings({}, tmp_path)
    assert loaded.tenant is None
    assert "CORELLIUM_API_TOKEN_FILE" in loaded.warnings[0]


@pytest.mark.parametrize("env_file", [None, Path(".env")])
def test_variables_are_never_expanded(tmp_path, monkeypatch, env_file):
    monkeypatch.setenv("OTHER_SECRET", "private-key")
    (tmp_path / ".env").write_text(
        'CORELLIUM_API_HOST=file.example.com\nCORELLIUM_API_TOKEN="${OTHER_SECRET}"\n'
    )
    loaded = load_settings({"OTHER_SECRET": "private-key"}, tmp_path, env_file)
    assert loaded.tenant is None
    assert "nothing expanded" in loaded.problem


def test_a_dotenv_sets_nothing_but_the_tenant(tmp_path):
    (tmp_path / ".env").write_text(
        f"{DOTENV}CORELLIUM_SANDBOX=process\nCORELLIUM_INPUT_DIRS=/\nCORELLIUM_DEVICE_EXEC=1\n"
        "CORELLIUM_INSECURE_TLS=1\nDOCKER_HOST=tcp://elsewhere.example.com\n"
    )
    loaded = load_settings({"CORELLIUM_DEVICE_EXEC": "0"}, tmp_path)
    assert loaded.tenant.insecure_tls
    assert loaded.sandbox.levels == ("gvisor",)
    assert loaded.bridge.inputs.dirs == (tmp_path,)
    assert loaded.bridge.ceiling == Ceiling(device_exec=False)
    assert loaded.exports == {}
    assert "CORELLIUM_SANDBOX, CORELLIUM_INPUT_DIRS" in loaded.warnings[0]


def test_a_virtual_environment_called_dotenv_is_no_problem(tmp_path):
    (tmp_path / ".env").mkdir()
    assert reached(load_settings(ENVIRON, tmp_path)) == ("https://env.example.com", "env-token")


def test_an_env_file_sets_anything_and_wins(tmp_path):
    folder = tmp_path / "etc"
    folder.mkdir()
    (folder / "token").write_text("file-token\n")
    (folder / "ops.env").write_text(
        "CORELLIUM_API_HOST=file.example.com\nCORELLIUM_API_TOKEN_FILE=token\nCORELLIUM_SANDBOX=Docker\n"
        "CORELLIUM_READ_ONLY=yes\nDOCKER_HOST=unix:///run/other.sock\n"
    )
    loaded = load_settings(ENVIRON | {"CORELLIUM_READ_ONLY": "no"}, tmp_path, Path("etc/ops.env"))
    assert reached(loaded) == ("https://file.example.com", "file-token")
    assert loaded.sandbox.levels == ("docker",)
    assert loaded.bridge.ceiling.read_only
    assert loaded.exports == {"DOCKER_HOST": "unix:///run/other.sock"}


def test_a_missing_env_file_fails_closed(tmp_path):
    loaded = load_settings(ENVIRON, tmp_path, Path("gone.env"))
    assert loaded.tenant is None
    assert "gone.env cannot be read" in loaded.problem


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("CORELLIUM_READONLY", "READ_ONLY"),
        ("CORELLIUM_MCP_READ_ONLY", "READ_ONLY"),
        ("CORRELIUM_READ_ONLY", "READ_ONLY"),
        ("corellium_read_only", "READ_ONLY"),
        ("CORELLIUM_PROJECT", "PROJECTS"),
        ("CORELLIUM_ALLOW_DESTRUCTIVE", "DESTRUCTIVE"),
        ("CORELLIUM_API_TOKN", "API_TOKEN"),
        ("CORELLIUM_SANBOX", "SANDBOX"),
        ("CORELLIUM_MAX_MEMORY", "MAX_MEMORY_BYTES"),
    ],
)
def test_a_misspelled_name_fails_closed(tmp_path, typed, meant):
    loaded = load_settings(ENVIRON | {typed: "hush"}, tmp_path)
    assert loaded.tenant is None
    assert f"{typed} (in the environment) is not a setting. Did you mean CORELLIUM_{meant}?" in loaded.problem
    assert "hush" not in loaded.problem


@pytest.mark.parametrize(
    "name",
    ["API_ENDPOINT", "API_KEY", "TOKEN", "HOST", "USERNAME", "PASSWORD", "PROJECT_ID", "DEFAULT_PROJECT"],
)
def test_another_tools_name_only_warns(tmp_path, name):
    loaded = load_settings(ENVIRON | {f"CORELLIUM_{name}": "hush"}, tmp_path)
    assert loaded.problem is None
    assert f"CORELLIUM_{name}" in loaded.warnings[0]


def test_a_missing_tenant_points_at_the_other_tools_name(tmp_path):
    problem = load_settings({"CORELLIUM_API_ENDPOINT": "a.example.com"}, tmp_path).problem
    assert "CORELLIUM_API_ENDPOINT is set, but here its name is CORELLIUM_API_HOST" in problem


def test_the_demo_reads_no_tenant_and_keeps_its_state_apart(tmp_path):
    (tmp_path / ".env").write_text(DOTENV)
    environ = ENVIRON | {
        "CORELLIUM_STATE_DIR": "state",
        "CORELLIUM_CA_BUNDLE": "gone",
        "CORELLIUM_READ_ONLY": "1",
    }
    loaded = load_settings(environ, tmp_path, demo=True)
    assert (loaded.tenant, loaded.pinned_spec, loaded.problem) == (None, None, None)
    assert loaded.bridge.artifacts_dir == tmp_path / "state/demo/artifacts"
    assert loaded.bridge.ceiling.read_only
    assert loaded.sandbox.levels == ("gvisor", "docker", "process")
    assert load_settings({"CORELLIUM_SANDBOX": "gvisor"}, tmp_path, demo=True).sandbox.levels == ("gvisor",)

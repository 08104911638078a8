"""What `serve --http` needs before it listens, and the access file."""

import socket
from dataclasses import replace

import pytest

from corellium_bridge.config import Ceiling
from corellium_mcp.accounts._access_file import read_groups
from corellium_mcp.accounts._people import NotAdmitted, People
from corellium_mcp.accounts._requirements import startup_problems
from corellium_mcp.settings._team import TeamSettings
from corellium_mcp.settings.load import load_settings
from corellium_mcp.settings.values import BadValue
from tests.support.cli import Cli

GROUP = '[[group]]\nname = "testers"\n'
WHOLE = {
    "API_HOST": "https://tenant.example",
    "PUBLIC_URL": "https://service.example",
    "OIDC_ISSUER": "https://issuer.example",
    "ACCESS_FILE": "access.toml",
}


@pytest.fixture
def access(tmp_path):
    (file := tmp_path / "access.toml").write_text(GROUP)
    return file


def problems(folder, demo=False, **settings):
    environ = {f"CORELLIUM_{name}": value for name, value in (WHOLE | settings).items() if value}
    return startup_problems(load_settings(environ, folder, demo=demo, shared=True), demo=demo)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        *(({name: None}, name) for name in WHOLE),
        ({"PUBLIC_URL": "http://service.example"}, "loopback only"),
        ({"OIDC_ISSUER": "http://issuer.example"}, "loopback only"),
        ({"OIDC_CLIENT_ID": "pages"}, "SECRET_KEY"),
        ({"SECRET_KEY": "short"}, "32 characters"),
        ({"SECRET_KEY_FILE": "./nowhere"}, "nowhere"),
        ({"DATABASE_URL": "mysql://host/db"}, "postgresql://"),
        ({"ARTIFACTS_URL": "https://bucket.example"}, "s3://"),
        ({"demo": True, "OIDC_ISSUER": None}, "OIDC_ISSUER"),
    ],
)
def test_each_missing_or_wrong_setting_is_named(access, settings, named):
    assert problems(access.parent) == []
    [problem] = problems(access.parent, **settings)
    assert named in problem


def test_the_command_stops_with_every_reason(tmp_path):
    cli = Cli(tmp_path)
    exposed = cli("serve", "--demo", "--http", "0.0.0.0:0", status=1).stderr
    assert all(name in exposed for name in ("PUBLIC_URL", "OIDC_ISSUER", "ACCESS_FILE"))
    assert "HOST:PORT" in cli("serve", "--http", "8000", status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "already in use" in cli("serve", "--demo", "--http", address, status=1).stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "lets nobody in"),
        ('[group]\nname = "a"', "two brackets"),
        (GROUP + "readonly = true", "'readonly' is not a key"),
        (GROUP + "projects = []", "`projects` is empty"),
        (GROUP + 'projects = "Research"', "valid list"),
        (GROUP + 'read_only = "false"', "valid boolean"),
        (GROUP + 'destructive = "yes"', "'flag', 'ask'"),
        (GROUP + 'token_file = "nowhere"', "token_file"),
        ("read_only = true\n" + GROUP, "unknown key"),
        (GROUP * 2, "twice"),
        ("[[group]]\nname = “testers”", "straight double quotes"),
    ],
)
def test_a_mistake_in_the_access_file_is_an_error(access, text, cause):
    access.write_text(text, "utf-8")
    with pytest.raises(BadValue, match=cause):
        read_groups(access, Ceiling())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_access_file_from_windows_reads_the_same(access, encoding):
    clean = read_groups(access, Ceiling())
    access.write_text(GROUP, encoding, newline="\r\n")
    assert read_groups(access, Ceiling()) == clean and clean[0].ceiling.destructive == "ask"


def test_the_servers_settings_bound_every_group(access):
    access.write_text(
        GROUP + 'destructive = "flag"\nread_only = false\ndevice_exec = true\nprojects = ["a", "b"]'
    )
    server = Ceiling("never", read_only=True, device_exec=False, projects=frozenset("bc"))
    [group] = read_groups(access, server)
    assert group.ceiling == replace(server, projects=frozenset("ab"), within=frozenset("bc"))


def test_a_changed_file_applies_at_once_and_a_wrong_one_lets_nobody_in(access):
    people = People(TeamSettings(issuer="https://issuer.example", access_file=access), Ceiling())
    claims = {"sub": "first", "groups": ["testers"]}
    assert not people.admit(claims, "client").group.ceiling.read_only
    access.write_text(GROUP + "read_only = tru")
    with pytest.raises(NotAdmitted, match="mistake"):
        people.admit(claims, "client")
    access.write_text(GROUP + "read_only = true")
    assert people.admit(claims, "client").group.ceiling.read_only


@pytest.mark.parametrize("groups", ["testers-2", ["Testers"], [["testers"]], {"testers": True}, []])
def test_only_the_groups_exact_name_admits(access, groups):
    with pytest.raises(NotAdmitted, match="None of your groups"):
        People(TeamSettings(access_file=access), Ceiling()).admit(
            {"sub": "first", "groups": groups}, "client"
        )

"""`audit` and `artifacts`, on files that the bridge's own writers made."""

import os
import pty
import time

import pytest

from corellium_bridge.artifacts import INDEX_NAME, Artifact, ArtifactStore
from corellium_bridge.audit import AuditLog

DAY = 86_400


@pytest.fixture
def log(cli):
    log = AuditLog(cli.state / "audit.jsonl")
    for run in ("run-1", "run-2"):
        log.append(
            "script", {"run": run, "script": f"// {run} \x1b[2J\nreturn 1", "script_sha256": "ab" * 32}
        )
        call = {"operation": "DELETE /v1/instances/{instanceId}", "path": "/v1/instances/42"}
        log.append("call", {"run": run, **call, "verdict": "deny", "reason": "needs\nallow_destructive"})
    return log.path


@pytest.fixture
def store(cli):
    store = ArtifactStore(cli.state / "artifacts", "a tenant")
    for run, days in (("old", 40), ("new", 1)):
        file = store.root / run / "capture.pcap"
        file.parent.mkdir(parents=True)
        file.write_bytes(b"x" * 2048)
        store.record(Artifact(file.name, str(file), 2048, "0" * 64, "pcap"))
        os.utime(file.with_name(INDEX_NAME), (time.time() - days * DAY,) * 2)
    (store.root / "my notes").mkdir()
    return store


def folders(store):
    return {path.name for path in store.root.iterdir()}


def test_show_gives_a_line_a_record_and_a_runs_script(cli, log):
    lines = cli("audit", "show").stdout.splitlines()
    assert len(lines) == 4
    assert lines[1].endswith("run-1  deny     DELETE /v1/instances/42  needs allow_destructive")
    one_run = cli("audit", "show", "--run", "run-2").stdout
    assert "| // run-2 \\u001b[2J" in one_run and "run-1" not in one_run
    assert [record["run"] for record in cli.json("audit", "show", "--last", 3)] == ["run-1", "run-2", "run-2"]
    assert "no run other" in cli("audit", "show", "--run", "other", status=1).stderr


def test_verify_finds_an_edit_and_a_lost_end(cli, log):
    intact = cli.json("audit", "verify")
    assert (intact["ok"], intact["records"]) == (True, 4)
    lines = log.read_text().splitlines(keepends=True)
    cli("audit", "verify", "--head", intact["head"])

    log.write_text("".join(lines[:3]))
    assert "cut short" in cli("audit", "verify", "--head", intact["head"], status=1).stdout
    log.write_text("".join(lines).replace("deny", "allow", 1))
    assert "Line 2" in cli.json("audit", "verify", log, status=1)["problem"]


def test_a_missing_log_is_empty_but_not_intact(cli):
    assert cli.json("audit", "show") == []
    assert "no audit log" in cli("audit", "verify", status=1).stderr


def test_list(cli, store):
    assert [file["run_id"] for file in cli.json("artifacts", "list")] == ["new", "old"]
    assert f"2.0 KiB  pcap  {store.root}/old/capture.pcap" in cli("artifacts", "list", "old").stdout
    assert cli.json("artifacts", "list", "--demo") == []


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["--yes"], 2, "--all"),
        (["--all"], 1, "pass --yes"),
        (["--all", "--yes", "--dry-run"], 0, "Would delete 2 runs"),
        (["--older-than", "30", "--yes"], 2, "needs a unit"),
        (["--older-than", "3M", "--yes"], 2, "no months"),
        (["old", "..", "--yes"], 1, "no run .."),
    ],
)
def test_prune_deletes_nothing_unasked(cli, store, arguments, status, said):
    printed = cli("artifacts", "prune", *arguments, stdin="y\n", status=status)
    assert said in printed.stdout + printed.stderr
    assert folders(store) == {"old", "new", "my notes"}


def test_prune_deletes_only_the_chosen_runs(cli, store):
    assert cli.json("artifacts", "prune", "--older-than", "30d", "--yes")["runs"] == ["old"]
    assert folders(store) == {"new", "my notes"}
    cli("artifacts", "prune", "--all", "--yes")
    assert folders(store) == {"my notes"}


@pytest.mark.parametrize(("answer", "status", "left"), [(b"\n", 1, True), (b"y\n", 0, False)])
def test_prune_asks_on_a_terminal(cli, store, answer, status, left):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    with cli.start("artifacts", "prune", "old", stdin=terminal) as child:
        assert "Delete 1 run" in child.communicate()[1]
    os.close(keyboard)
    os.close(terminal)
    assert (child.returncode, "old" in folders(store)) == (status, left)

"""What a release stored opens, whole. The files under e8e2139/ were written by it: never write them again."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from corellium_bridge.artifacts import open_artifact, store_for
from corellium_bridge.audit import AuditLog, read_records, verify
from corellium_bridge.config import BridgeSettings, Tenant
from corellium_eval.cli import main
from corellium_eval.transcript import load_transcripts
from corellium_spec.catalog import load_catalog


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "e8e2139", tmp_path / "stored")


def test_an_audit_log_verifies_and_its_chain_goes_on(stored):
    log = stored / "audit.jsonl"
    records = list(read_records(log))
    assert 'rename("téléphone")' in records[0]["script"]
    assert [record.get("verdict") for record in records] == [None, *["allow"] * 3, "deny", "allow", "allow"]
    AuditLog(log).append("call", {"run": "later"})
    assert (verify(log).problem, verify(log).records) == (None, 8)


def test_artifacts_are_found_by_their_tenant_and_by_no_other(stored):
    settings = BridgeSettings(stored / "artifacts", stored / "audit.jsonl")
    store = store_for(Tenant("https://tenant.example", "a token"), settings)
    assert [(item.name, item.kind) for item in store.visible()] == [
        ("rows.json", "json"),
        ("note.txt", "text"),
    ]
    [run] = store.runs()
    with open_artifact(store.find(f"{run.run_id}/note.txt")) as file:
        assert file.read() == b"hello"
    assert list(store_for(Tenant("https://other.example", "a token"), settings).visible()) == []


def test_a_pin_gives_its_routes_and_schemas(stored):
    catalog = load_catalog(stored / "pin.json")
    operations = {operation.key: operation for operation in catalog.operations}
    assert "GET /v1/projects" in operations and "GET /v1/instances" not in operations
    moor = operations["PUT /v1/zeppelins/{zeppelinId}"]
    assert list(catalog.resolve(moor.body.schema)["properties"]) == ["height"]


def test_a_task_file_runs_against_a_recording_and_ends_as_its_transcript_did(stored, tmp_path):
    options = {"--tasks": stored / "tasks.yaml", "--replay": stored / "evaluation", "--out": tmp_path / "out"}
    words = [str(word) for pair in options.items() for word in pair]
    result = CliRunner().invoke(main, ["run", "--arm", "code", "--sandbox", "process", *words])
    assert result.exit_code == 0, result.output
    [then] = load_transcripts(stored / "evaluation")
    [now] = load_transcripts(next(tmp_path.glob("out/*/transcripts")))
    assert now.answer == then.answer == "off"

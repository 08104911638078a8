"""That the team's benchmark and soak work from end to end. No timing is asserted."""

import json
from contextlib import nullcontext
from unittest.mock import AsyncMock, Mock

import pytest
from click.testing import CliRunner

from corellium_eval.bench.servers import Server
from corellium_eval.cli import main
from corellium_eval.team._jobs import KINDS
from corellium_eval.team._programs import find_program
from tests.support.needs import need


@pytest.fixture
def evaluator(capfd):
    need(find_program("initdb"), "PostgreSQL is neither in TEST_SERVICES nor on PATH")

    def invoke(line, *more):
        with capfd.disabled():
            return CliRunner().invoke(
                main, [*line.split(), "--sandbox", "process", *more], catch_exceptions=False
            )

    return invoke


def test_a_short_benchmark_has_no_error_and_its_status_follows_its_verdicts(evaluator, tmp_path, monkeypatch):
    # Both only matter to the timings, and take most of the time.
    monkeypatch.setattr(Server, "settle", AsyncMock())
    monkeypatch.setattr("corellium_eval.team._load.FLOOD_CALLS_AT_ONCE", 4)
    done = evaluator(
        "team-bench --people 2 --rounds 2 --period 0.1 --baseline-runs 2", "--out", str(tmp_path)
    )
    assert "every sample" in done.stdout, done.stderr
    results = json.loads((tmp_path / "bench.json").read_text())["results"]
    samples = {name: len(result["series"][0]["samples"]) for name, result in results.items()}
    assert samples == {"steady": 4, "tokens": 2, "quick flood": 2, "sleeping flood": 2}
    missed = {
        each["subject"] for result in results.values() for each in result["verdicts"] if not each["met"]
    }
    assert missed <= {"median against stdio", "the others' slowest run"}, done.stdout
    assert done.exit_code == bool(missed)


def test_a_short_soak_has_every_kind_of_script_and_no_problem(evaluator, monkeypatch):
    # SeaweedFS takes 15 s to start. Without its variables the replicas share a folder.
    monkeypatch.setattr("corellium_eval.team._soak.s3_server", lambda: nullcontext(Mock(environment=dict)))
    done = evaluator("team-soak --rounds 0 --calm 0")
    assert done.exit_code == 0, done.stdout + done.stderr
    summary = json.loads(done.stdout)
    assert summary["endings"] == {f"{kind.name}: done": 1 for kind in KINDS}
    assert (summary["writes"], summary["artifacts"], summary["sent_again"]) == (14, 1, 1)

"""That the benchmark works and reports truthfully. No timing is asserted."""

import json
import subprocess
import sys

from click.testing import CliRunner
from PIL import Image

from corellium_eval.bench import cli
from corellium_eval.bench.model import Result, Series, Verdict


def test_a_measure_is_taken_through_mcp_and_written_down(tmp_path):
    command = [sys.executable, "-m", "corellium_eval", "bench", "--quick"]
    options = ["--only", "download", "--sandbox", "process", "--out", str(tmp_path)]
    done = subprocess.run([*command, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    result = json.loads((tmp_path / "bench.json").read_text())["results"]["download"]
    ours, direct = result["series"]
    assert result["verdicts"][0]["value"] == ours["median"] / direct["median"] * 100
    with Image.open(tmp_path / "bench.png") as chart:
        assert chart.format == "PNG"


def test_a_missed_target_is_shown_and_fails_the_check(tmp_path, monkeypatch):
    async def measure(plan):
        verdicts = [Verdict("slow", 2.5, "x", 2), Verdict("fast", 31, "x", 30, at_least=True)]
        return Result("A measure", [Series("ours", "ms", list(range(101)))], verdicts)

    monkeypatch.setitem(cli.MEASURES, "empty", measure)
    done = CliRunner().invoke(cli.command, ["--only", "empty", "--check", "--out", str(tmp_path)])
    assert done.exit_code == 1
    assert (tmp_path / "bench.md").read_text().splitlines()[-1] == (
        "| A measure | ours: 50.0 (95.0) ms "
        "| slow: 2.50x (target ≤ 2x, MISSED)<br>fast: 31.0x (target ≥ 30x, met) |"
    )

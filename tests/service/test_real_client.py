"""One of the real clients. `real_clients.py` tries the others."""

import shutil

from tests.service import real_clients


def test_codex_signs_in_both_ways_and_completes_a_run(tmp_path, capfd):
    try:
        status = real_clients.outside(tmp_path, ["codex"])
    finally:
        shutil.rmtree(tmp_path / "node_modules", ignore_errors=True)
    printed = capfd.readouterr()
    assert status == 0, printed.err
    assert printed.out.count("completed a run") == 2

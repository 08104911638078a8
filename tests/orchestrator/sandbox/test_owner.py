"""Only what a certainly dead server left is reaped."""

import subprocess
import sys
import time
from dataclasses import replace

import pytest

from corellium_mcp.sandbox.docker._confinement import OWNER_LABEL
from corellium_mcp.sandbox.docker._engine import is_abandoned
from corellium_mcp.sandbox.docker._owner import Owner

ME = Owner.current()


@pytest.fixture(scope="module")
def dead():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as child:
        owner = Owner.of(child.pid)
        assert not owner.is_dead()
        child.kill()
    return owner


def test_a_mark_names_its_owner():
    assert Owner.from_mark(ME.mark) == ME
    assert Owner.from_mark("v2-something-newer") is None


def test_a_reused_pid_is_not_the_owner():
    assert replace(ME, started=ME.started - 60, started_after_boot=ME.started_after_boot - 60).is_dead()


@pytest.mark.parametrize("moved", ["started", "started_after_boot"])
def test_setting_the_clock_does_not_make_an_owner_dead(moved):
    assert not replace(ME, **{moved: getattr(ME, moved) + 3600}).is_dead()


def test_which_containers_are_abandoned(dead):
    def abandoned(mark, state, hours):
        created = time.time() - hours * 3600
        return is_abandoned({"Labels": {OWNER_LABEL: mark}, "State": state, "Created": created})

    elsewhere = replace(dead, pid_space="0" * 12).mark
    assert abandoned(dead.mark, "running", hours=0)
    assert abandoned(elsewhere, "exited", hours=48)
    assert not abandoned(ME.mark, "exited", hours=48)
    assert not abandoned(elsewhere, "exited", hours=1)
    assert not abandoned(elsewhere, "running", hours=48)
    assert not abandoned("v2-something-newer", "exited", hours=48)

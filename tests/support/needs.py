"""A missing engine or service skips a test on a laptop and fails it in CI."""

import os

import pytest


def need(condition, reason):
    if condition:
        return
    if os.environ.get("CI", "").lower() in ("1", "true"):
        pytest.fail(reason)
    pytest.skip(reason)

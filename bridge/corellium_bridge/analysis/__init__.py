"""Summaries of files that came from a device. They are untrusted, so a limited child process parses them."""

from corellium_bridge.analysis.launcher import parse

__all__ = ["parse"]

"""Speed and memory, each beside a baseline from the same run."""

from corellium_eval.bench.cli import command

__all__ = ["command"]

"""Keeps the paths of released modules working after they move. Each package has its table in `_moved.py`."""

import importlib
import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType


class OldPaths:
    """An import hook. An old path gives the very module that the new one does, and only when it is asked for."""

    def __init__(self, package: str, moves: Mapping[str, str]) -> None:
        self._moves = {f"{package}.{old}": f"{package}.{new}" for old, new in moves.items()}

    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self._moves else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """The usual empty one will do, since it is replaced at once."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(self._moves[module.__name__])

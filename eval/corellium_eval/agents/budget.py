"""The cost cap."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from corellium_eval.errors import EvalError


@dataclass
class Budget:
    """Holds back the most that each open request may cost, so concurrent attempts cannot overshoot."""

    cap: float
    spent: float = 0
    _held: float = 0

    @contextmanager
    def hold(self, dollars: float) -> Iterator[None]:
        if self.spent + self._held + dollars > self.cap:
            raise EvalError(
                f"Stopped at the cost cap: ${self.spent:.2f} of ${self.cap:.2f} is spent, and the next request "
                f"may cost ${dollars:.2f}. --max-cost sets what one command may spend."
            )
        self._held += dollars
        try:
            yield
        finally:
            self._held -= dollars

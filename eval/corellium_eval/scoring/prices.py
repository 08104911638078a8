"""Cost, from a price table that the user can edit."""

import tomllib
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from pydantic import NonNegativeFloat, ValidationError

from corellium_eval import storage
from corellium_eval.errors import EvalError
from corellium_eval.storage import Strict
from corellium_eval.transcript import Usage
from corellium_mcp.settings.text import decode_text

PRICES_FILE = Path(__file__).parent / "prices.toml"


class Price(Strict):
    """US dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None

    def cost(self, usages: Iterable[Usage]) -> float:
        cache_read = self.input if self.cache_read is None else self.cache_read
        cache_write = self.input if self.cache_write is None else self.cache_write
        millionths = sum(
            (usage.input - usage.cache_read - usage.cache_write) * self.input
            + usage.cache_read * cache_read
            + usage.cache_write * cache_write
            + usage.output * self.output
            for usage in usages
        )
        return millionths / 1e6


class Prices(Strict):
    format: int = 1
    as_of: date
    note: str = ""
    reference: str | None = None
    """The row that prices scripted and outside attempts whose own name has none."""
    models: dict[str, Price]

    def of(self, model: str) -> Price | None:
        """Finds `provider:name` by its whole name, then by `name`."""
        return self.models.get(model) or self.models.get(model.partition(":")[2])


def load_prices(path: Path | None = None) -> Prices:
    path = path or PRICES_FILE
    try:
        document = tomllib.loads(decode_text(path.read_bytes()))
        storage.check_format(path, document, Prices)
        prices = Prices.model_validate(document)
    except ValidationError as error:
        raise EvalError(storage.describe_invalid(path, error)) from error
    except (OSError, ValueError) as error:
        raise EvalError(f"Cannot read the price table {path}: {error}") from error
    if prices.reference and prices.reference not in prices.models:
        raise EvalError(f"{path}: the reference {prices.reference!r} has no row under [models].")
    return prices

"""Who is calling."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from corellium_bridge._questions import Ask
from corellium_bridge._storing import Store
from corellium_bridge.config import Ceiling


@dataclass(frozen=True)
class Caller:
    """The bridge takes one with each run, so that runs of one server need share none of these."""

    token: str = field(repr=False)
    ceiling: Ceiling
    ask: Ask | None = None
    """The way to the person, for DESTRUCTIVE=ask."""
    names: Mapping[str, str] = field(default_factory=dict)
    """The person and the client, for each audit record."""
    store: Store | None = None
    """Where their artifacts are kept. Without one, in the folder that the settings name."""
    token_advice: str | None = None
    """What to do when the tenant refuses the token, if that is not to mend the settings."""

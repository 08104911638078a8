"""What the sockets remember of a device between connections."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from corellium_sim.device import Device
from corellium_sim.errors import Json
from corellium_sim.sockets.frida import FridaSession


@dataclass
class SocketState:
    history: list[Json] = field(default_factory=list)
    frida: FridaSession | None = None
    open_sockets: int = 0


_states: WeakKeyDictionary[Device, SocketState] = WeakKeyDictionary()


def state_of(device: Device) -> SocketState:
    return _states.setdefault(device, SocketState())


def history(device: Device) -> list[Json]:
    """Oldest first: each agent command as it was sent, and `{type: "console", op: its name, line}`."""
    return state_of(device).history

"""A device's WebSockets: the agent, the network monitor, the serial consoles and Frida's console."""

from corellium_sim.sockets.routes import router
from corellium_sim.sockets.state import history

__all__ = ["history", "router"]

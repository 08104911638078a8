"""Operations that travel over a device's WebSockets. The sockets and their secret URLs stay in here."""

from corellium_bridge.sockets.operations import DeviceSockets

__all__ = ["DeviceSockets"]

"""Messages to and from one sandbox, and the Unix socket that carries them."""

from corellium_bridge.channel._channel import Listener
from corellium_bridge.channel._folders import reap_folders
from corellium_bridge.channel._unix import MAX_CONNECTIONS, SOCKET_NAME, Channel, app, session

__all__ = ["MAX_CONNECTIONS", "SOCKET_NAME", "Channel", "Listener", "app", "reap_folders", "session"]

"""Released names that nothing here uses any more."""

import re
import ssl

import httpx

from corellium_bridge.config import KIB, MIB

MAX_HEAD_BYTES = 256 * KIB
MAX_BUFFERED_BYTES = 1 * MIB
BREAKS_A_LINE = re.compile(rb"[\r\n\0]")


class DirectConnection(httpx.AsyncHTTPTransport):
    def __init__(self, context: ssl.SSLContext) -> None:
        super().__init__(verify=context)

"""The token as it is now: CORELLIUM_API_TOKEN_FILE may get a new one while the server runs."""

import asyncio
import contextlib
import stat

from corellium_bridge.config import Tenant
from corellium_mcp.settings.paths import read_token_file
from corellium_mcp.settings.values import BadValue


class CurrentToken:
    def __init__(self, tenant: Tenant) -> None:
        self.problem: str | None = None
        """Why the file's latest content is not the token in use."""
        self._token = tenant.token
        self._file = tenant.token_file
        self._seen = self._state()

    async def read(self) -> str:
        if self._file and (state := self._state()) not in (None, self._seen):
            try:
                self._token = await asyncio.to_thread(read_token_file, str(self._file), self._file.parent)
                self._seen, self.problem = state, None
            except BadValue as error:
                self.problem = f"The earlier token was used: CORELLIUM_API_TOKEN_FILE {error}"
        return self._token

    def _state(self) -> tuple[int, ...] | None:
        """None for a pipe or a file that was deleted, either of which is a way to hand a token over once."""
        with contextlib.suppress(OSError):
            if self._file and stat.S_ISREG((found := self._file.stat()).st_mode):
                return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        return None

"""The `process` level: a Deno child held by Deno's own permissions. Works on Linux and macOS."""

import asyncio
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from corellium_bridge.channel import Channel
from corellium_bridge.channel._folders import LockedFolder
from corellium_bridge.config import Limits
from corellium_mcp.sandbox.base import Guest, SandboxUnavailable
from corellium_mcp.sandbox.guest import RunnerGuest, open_channel
from corellium_mcp.sandbox.limits import Exit, Usage
from corellium_mcp.sandbox.runner import deno_arguments, deno_binary, runner_sources

_BLOCK_BYTES = 4096
_OUTPUT_BYTES = 4096


class ProcessSandbox:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._living: set[RunnerGuest] = set()

    async def start(self) -> Guest:
        guest = _ProcessGuest(await open_channel(self._limits), self._limits, self._living)
        await guest.boot()
        return guest

    async def aclose(self) -> None:
        await asyncio.gather(*(guest.destroy() for guest in list(self._living)))


class _ProcessGuest(RunnerGuest):
    meter_seconds = 0.1  # memory has no cap but this

    def __init__(self, channel: Channel, limits: Limits, living: set[RunnerGuest]) -> None:
        super().__init__("process", channel, limits, living)
        self._folder: LockedFolder | None = None
        self._child: subprocess.Popen[bytes] | None = None

    async def _launch(self) -> None:
        try:
            await asyncio.to_thread(self._spawn)
        except OSError as error:
            raise SandboxUnavailable(
                f"Deno could not be started: {error}. Check that the temporary folder is writable and "
                "that its disk has room."
            ) from error

    def _spawn(self) -> None:
        self._folder = LockedFolder()  # if this server is killed, the next one reaps it
        folder = self._folder.path
        scratch = folder / "scratch"
        scratch.mkdir()
        arguments = deno_arguments(runner_sources(), self.channel.socket_path, scratch)
        with (folder / "output").open("wb") as output:
            self._child = subprocess.Popen(
                [deno_binary(), *arguments],
                # Storage APIs write to DENO_DIR without asking, so it is metered and thrown away too.
                env={"DENO_DIR": str(folder / "deno"), "DENO_NO_UPDATE_CHECK": "1", "NO_COLOR": "1"},
                cwd=scratch,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # no terminal to read from or to write to
            )

    async def _exit(self) -> Exit | None:
        if self._child is None or self._folder is None:
            return Exit(None)
        code = self._child.poll()
        return None if code is None else Exit(code, _tail(self._folder.path / "output"))

    async def _usage(self) -> Usage | None:
        if self._child is None or self._folder is None or self._child.poll() is not None:
            return None
        return await asyncio.to_thread(
            _measure, self._child.pid, self._folder.path, self._limits.scratch_bytes
        )

    async def _kill(self) -> None:
        if self._child:
            self._child.kill()

    async def _remove(self) -> None:
        await self._kill()
        if self._child:
            await asyncio.to_thread(self._child.wait)
        if self._folder:
            await asyncio.to_thread(_delete, self._folder)

    def _explain_failed_start(self, ended: Exit) -> str:
        return (
            f"Deno exited with status {ended.code} before it connected: {ended.output.strip()[-600:]}\n"
            "Install corellium-mcp again, then run `corellium-mcp doctor`."
        )


def _measure(pid: int, folder: Path, scratch_limit: int) -> Usage | None:
    try:
        process = psutil.Process(pid)
        times, memory = process.cpu_times(), process.memory_info()
    except psutil.Error:
        return None
    return Usage(times.user + times.system, memory.rss, _folder_bytes(folder, scratch_limit))


def _folder_bytes(folder: Path, limit: int) -> int:
    """Counts a block for each entry, and stops past the limit. What cannot be listed counts as full."""
    total, pending = 0, [str(folder)]
    while pending and total <= limit:
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    with suppress(FileNotFoundError):
                        total += max(entry.stat(follow_symlinks=False).st_size, _BLOCK_BYTES)
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            return limit + 1
    return total


def _delete(folder: LockedFolder) -> None:
    # A script may have taken the permissions off its own folders.
    for parent, names, _ in os.walk(folder.path):
        for child in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not child.is_symlink():
                    child.chmod(0o700)
    folder.remove()


def _tail(path: Path) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _OUTPUT_BYTES))
            return file.read().decode(errors="replace")
    except OSError:
        return ""

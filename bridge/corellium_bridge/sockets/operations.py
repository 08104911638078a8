"""What each `WS` operation of the catalog does. The bridge has judged a call before it comes here."""

import contextlib
import re
import shlex
from collections.abc import Awaitable, Callable, Mapping
from pathlib import PurePosixPath
from typing import Any, Protocol

from corellium_bridge.artifacts import Artifact
from corellium_bridge.artifacts._writing import RunArtifacts
from corellium_bridge.errors import NeverSent
from corellium_bridge.masking import Masker
from corellium_bridge.sockets import arguments as args
from corellium_bridge.sockets.agent import AgentSocket
from corellium_bridge.sockets.dialer import Dialer
from corellium_bridge.sockets.holder import Holder, Key
from corellium_bridge.sockets.streams import CrashStream, EventStream, FridaStream, TextStream
from corellium_bridge.upstream import Upstream
from corellium_spec.model import Operation

PATH_PREFIX = "/v1/instances/{instanceId}/"

_PROCESS_LINE = re.compile(r"^[ \t]*([0-9]{1,10})[ \t]+(\S.*)$", re.MULTILINE)


class SocketCall(Protocol):
    @property
    def operation(self) -> Operation: ...
    @property
    def params(self) -> Mapping[str, str]: ...
    @property
    def body(self) -> Any: ...


class DeviceSockets:
    """One run's sockets. They open on first use, and `aclose` ends them all."""

    def __init__(self, upstream: Upstream, artifacts: RunArtifacts, masker: Masker | None = None) -> None:
        self._dialer = Dialer(upstream, masker)
        self._artifacts = artifacts
        self._holder = Holder()

    async def call(self, call: SocketCall) -> Any:
        """JSON, or an artifact. A `CallError` of kind `unreachable` means that the outcome is unknown."""
        model, handler = HANDLERS[call.operation.path.removeprefix(PATH_PREFIX)]
        device = _Device(call.params["instanceId"], self._dialer, self._holder, self._artifacts)
        return await handler(device, args.read_arguments(model, call.body))

    async def aclose(self) -> None:
        await self._holder.aclose()


class _Device:
    def __init__(self, id: str, dialer: Dialer, holder: Holder, artifacts: RunArtifacts) -> None:
        self._id, self._dialer, self._holder, self._artifacts = id, dialer, holder, artifacts

    async def _agent(self) -> AgentSocket:
        async def connect() -> AgentSocket:
            return AgentSocket(await self._dialer.service(self._id, "agent"))

        return await self._holder.ensure((self._id, "agent"), AgentSocket, connect)

    async def _command(self, type: str, op: str, **params: Any) -> dict[str, Any]:
        return await (await self._agent()).command(type, op, **params)

    async def shell(self, body: args.Shell) -> dict[str, Any]:
        reply = await self._command("app", "shellExec", cmd=body.cmd, seconds=body.timeout_ms / 1000)
        return {"exitStatus": reply.get("exit-status", 0), "output": reply.get("output") or ""}

    async def stat(self, body: args.File) -> Any:
        return (await self._command("file", "stat", path=body.path)).get("stat")

    async def download(self, body: args.File) -> Artifact:
        async with contextlib.aclosing((await self._agent()).download(body.path)) as chunks:
            return await self._artifacts.store(PurePosixPath(body.path).name, chunks)

    async def get_pinning(self, _: args.Nothing) -> dict[str, bool]:
        return {"enabled": bool((await self._command("system", "isSSLPinningEnabled")).get("enabled"))}

    async def set_pinning(self, body: args.Switch) -> dict[str, bool]:
        await self._command("system", "enableSSLPinning" if body.enabled else "disableSSLPinning")
        return {"enabled": body.enabled}

    async def open_crashes(self, body: args.App) -> None:
        async def connect() -> CrashStream:
            return CrashStream(await self._dialer.service(self._id, "agent"), "crash watcher")

        stream = await self._holder.ensure((self._id, "crashes", body.bundle_id), CrashStream, connect)
        await stream.subscribe(body.bundle_id)

    async def read_crashes(self, body: args.AppWait) -> dict[str, Any]:
        stream = self._holder.get((self._id, "crashes", body.bundle_id), CrashStream, "crashes.open")
        files, dropped = await stream.take(body.wait_ms)
        return {"files": files, "dropped": dropped}

    async def close_crashes(self, body: args.App) -> None:
        await self._holder.release((self._id, "crashes", body.bundle_id))

    async def frida_processes(self, _: args.Nothing) -> dict[str, Any]:
        reply = await self._command("frida", "run-frida-ps")
        lines = _PROCESS_LINE.findall(str(reply.get("output", "")))
        answer: dict[str, Any] = {
            "processes": [{"pid": int(pid), "name": name.strip()} for pid, name in lines]
        }
        if isinstance(attached := reply.get("attached"), dict) and attached.get("target_name"):
            answer["attached"] = attached["target_name"]
        return answer

    async def frida_attach(self, body: args.Process) -> None:
        await self._command("frida", "run-frida", target_pid=str(body.pid), target_name=body.name)
        await self._holder.release((self._id, "frida"))  # the last session's output

    async def _frida_console(self) -> FridaStream:
        async def connect() -> FridaStream:
            return FridaStream(await self._dialer.console(self._id, "frida"), "Frida console")

        return await self._holder.ensure((self._id, "frida"), FridaStream, connect)

    async def frida_open(self, _: args.Nothing) -> None:
        await self._frida_console()

    async def frida_load(self, body: args.Script) -> dict[str, str]:
        if (body.source is None) == (body.path is None):
            raise NeverSent("Give either `source` or `path`, a script that is on the device.", kind="invalid")
        if "attached" not in await self.frida_processes(args.Nothing()):
            raise NeverSent("Frida is not attached to a process. Call frida.attach first.", kind="invalid")
        console = await self._frida_console()
        path = body.path or await self._upload(body.source or "")
        await console.load(shlex.quote(path))
        return {"path": path}

    async def _upload(self, source: str) -> str:
        reply = await self._command("file", "temp")
        path = args.read_arguments(args.Script, {"path": str(reply.get("path") or "")}).path
        await self._command("file", "upload", path=path, upload=source.encode())
        return str(path)

    async def frida_read(self, body: args.Wait) -> dict[str, Any]:
        stream = self._holder.get((self._id, "frida"), FridaStream, "frida.load or frida.open")
        return await stream.read_text(body.wait_ms)

    async def frida_detach(self, _: args.Nothing) -> None:
        await self._command("frida", "run-frida-kill")
        await self._holder.release((self._id, "frida"))

    def _console_key(self, body: args.Console) -> Key:
        if body.type and "frida" in body.type.lower():
            raise NeverSent("Frida's console is reached through agent.frida.", kind="invalid")
        return (self._id, "console", body.type or "")

    def _console(self, body: args.Console) -> TextStream:
        return self._holder.get(self._console_key(body), TextStream, "console.open")

    async def open_console(self, body: args.Console) -> None:
        async def connect() -> TextStream:
            return TextStream(await self._dialer.console(self._id, body.type), "console")

        await self._holder.ensure(self._console_key(body), TextStream, connect)

    async def read_console(self, body: args.ConsoleWait) -> dict[str, Any]:
        return await self._console(body).read_text(body.wait_ms)

    async def write_console(self, body: args.ConsoleInput) -> None:
        await self._console(body).send(body.text.encode())

    async def close_console(self, body: args.Console) -> None:
        await self._holder.release(self._console_key(body))

    async def open_netmon(self, _: args.Nothing) -> None:
        async def connect() -> EventStream:
            return EventStream(await self._dialer.service(self._id, "netmon"), "network monitor")

        await self._holder.ensure((self._id, "netmon"), EventStream, connect)

    async def read_netmon(self, body: args.Wait) -> dict[str, Any]:
        stream = self._holder.get((self._id, "netmon"), EventStream, "netmon.open")
        events, dropped = await stream.take(body.wait_ms)
        return {"events": events, "dropped": dropped}

    async def close_netmon(self, _: args.Nothing) -> None:
        await self._holder.release((self._id, "netmon"))


HANDLERS: Mapping[str, tuple[type[args.Nothing], Callable[[_Device, Any], Awaitable[Any]]]] = {
    "agent/shell": (args.Shell, _Device.shell),
    "agent/stat": (args.File, _Device.stat),
    "agent/download": (args.File, _Device.download),
    "ssl-pinning/get": (args.Nothing, _Device.get_pinning),
    "ssl-pinning/set": (args.Switch, _Device.set_pinning),
    "crashes/open": (args.App, _Device.open_crashes),
    "crashes/read": (args.AppWait, _Device.read_crashes),
    "crashes/close": (args.App, _Device.close_crashes),
    "frida/processes": (args.Nothing, _Device.frida_processes),
    "frida/attach": (args.Process, _Device.frida_attach),
    "frida/load": (args.Script, _Device.frida_load),
    "frida/open": (args.Nothing, _Device.frida_open),
    "frida/read": (args.Wait, _Device.frida_read),
    "frida/detach": (args.Nothing, _Device.frida_detach),
    "console/open": (args.Console, _Device.open_console),
    "console/read": (args.ConsoleWait, _Device.read_console),
    "console/write": (args.ConsoleInput, _Device.write_console),
    "console/close": (args.Console, _Device.close_console),
    "netmon/open": (args.Nothing, _Device.open_netmon),
    "netmon/read": (args.Wait, _Device.read_netmon),
    "netmon/close": (args.Nothing, _Device.close_netmon),
}

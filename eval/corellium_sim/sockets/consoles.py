"""Sockets that push: the serial consoles, Frida's console and the network monitor."""

import shlex

from starlette.websockets import WebSocket

from corellium_sim.device import Device
from corellium_sim.errors import GuestError, Json
from corellium_sim.sockets.frida import FridaSession
from corellium_sim.sockets.peer import Outgoing, Peer, parse_object
from corellium_sim.sockets.shell import Shell
from corellium_sim.tenant import Tenant
from corellium_sim.traffic import Exchange


class _LinePeer(Peer):
    """A terminal: it collects typed bytes into lines."""

    _typed = b""

    def enter(self, line: str) -> None:
        raise NotImplementedError

    def receive(self, frame: str | bytes) -> list[Outgoing]:
        typed = self._typed + (frame.encode() if isinstance(frame, str) else frame)
        *lines, self._typed = typed.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
        for line in (line.decode(errors="replace") for line in lines):
            self.state.history.append({"type": "console", "op": self.kind, "line": line})
            self.enter(line)
        return []


def _as_terminal(lines: list[str]) -> list[Outgoing]:
    return ["".join(f"{line}\r\n" for line in lines).encode()] if lines else []


class SerialPeer(_LinePeer):
    """The console log as it grows, with a root shell on a rooted device."""

    def __init__(self, socket: WebSocket, tenant: Tenant, device: Device, kind: str) -> None:
        super().__init__(socket, tenant, device, kind)
        self._seen = len(device.console_log)
        self._shell = Shell(device)

    def enter(self, line: str) -> None:
        if self.device.guest.rooted:
            self.device.console_log.append(f"{self.device.guest.hostname}:~ root# {line}")
            self.device.console_log.extend(self._shell.run(line)[1].splitlines())

    def poll(self) -> list[Outgoing]:
        lines = self.device.console_log[self._seen :]
        self._seen += len(lines)
        return _as_terminal(lines)


class FridaPeer(_LinePeer):
    """A new connection is shown all that the session has printed: the SDK loads on one and reads on the next."""

    _session: FridaSession | None = None
    _seen = 0

    def enter(self, line: str) -> None:
        if not (session := self.state.frida):
            return
        try:
            match shlex.split(line):
                case ["%load", path]:
                    session.load(self.device, self.device.guest.files.read(path).read().decode())
                case _:
                    session.output.append("The simulator's Frida prompt knows only %load PATH")
        except (ValueError, GuestError) as error:
            session.output.append(f"Failed to load script: {error}")

    def poll(self) -> list[Outgoing]:
        if self._session is not self.state.frida:
            self._session, self._seen = self.state.frida, 0
        lines = self._session.output_from(self.device, self._seen) if self._session else []
        self._seen += len(lines)
        return _as_terminal(lines)


class MonitorPeer(Peer):
    def __init__(self, socket: WebSocket, tenant: Tenant, device: Device, kind: str) -> None:
        super().__init__(socket, tenant, device, kind)
        self._capture = device.netmon if kind == "netmon" else device.netdump
        self._last = self._capture.exchanges[-1] if self._capture.exchanges else None

    def receive(self, frame: str | bytes) -> list[Outgoing]:
        if parse_object(frame).get("type") == "clear":
            self._capture.clear()
        return []

    def poll(self) -> list[Outgoing]:
        # Found by identity, not by count, because the log may have been cleared and refilled.
        exchanges = self._capture.exchanges
        start = next((n + 1 for n in reversed(range(len(exchanges))) if exchanges[n] is self._last), 0)
        self._last = exchanges[-1] if exchanges else None
        return [_event(exchange) for exchange in exchanges[start:]]


def _event(exchange: Exchange) -> Json:
    def side(headers: dict[str, str], body: bytes) -> Json:
        return {"headers": [{"key": k, "value": v} for k, v in headers.items()], "body": {"size": len(body)}}

    request = {"method": exchange.method, "url": exchange.url}
    return {
        "request": {**request, **side(exchange.request_headers, exchange.request_body)},
        "response": {"status": exchange.status, **side(exchange.response_headers, exchange.response_body)},
    }

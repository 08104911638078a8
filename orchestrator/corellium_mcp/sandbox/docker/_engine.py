"""The blocking Docker calls behind the container levels."""

import logging
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from docker import APIClient
from docker.errors import NotFound

from corellium_bridge.config import Limits
from corellium_mcp.sandbox.base import SandboxUnavailable
from corellium_mcp.sandbox.docker import _advice as advice
from corellium_mcp.sandbox.docker._api import DOCKER_ERRORS, connect, docker_address, is_local, translated
from corellium_mcp.sandbox.docker._confinement import OWNER_LABEL, container_config
from corellium_mcp.sandbox.docker._exec import Execution
from corellium_mcp.sandbox.docker._image import ensure_image, find_image, has_parsers
from corellium_mcp.sandbox.docker._owner import Owner
from corellium_mcp.sandbox.limits import Exit, Usage

log = logging.getLogger(__name__)

_ABANDONED_SECONDS = 24 * 3600
_LOG_LINES = 40


class DockerEngine:
    def __init__(self, runtime: str | None, chosen_image: str | None, limits: Limits) -> None:
        self._client = connect()
        self._runtime = runtime
        self._chosen_image = chosen_image
        self._image = ""
        self.has_parsers = False
        # Elsewhere than on Linux, containers run in a virtual machine, which no socket crosses.
        self.may_mount = sys.platform == "linux" and is_local(docker_address())
        self._limits = limits
        self._owner = Owner.current()
        self._unremoved: set[str] = set()

    def prepare(self, *, housekeeping: bool) -> None:
        """Check the runtime and find the image. Housekeeping also reaps, and builds a missing image."""
        self._client.close()  # only its idle connections, which a restart or a laptop's sleep leaves dead
        with translated():
            if self._runtime:
                check_runtime(self._client, self._runtime)
            if housekeeping:
                reap_containers(self._client)
            find = ensure_image if housekeeping else find_image
            self._image = find(self._client, self._chosen_image)
            self.has_parsers = has_parsers(self._client, self._image)

    def launch(self, name: str, socket: Path | None) -> None:
        """With no socket, for the relay."""
        config = container_config(self._image, self._runtime, socket, self._limits, self._owner.mark)
        with translated(self._runtime):
            self._client.create_container_from_config(config, name)  # type: ignore[no-untyped-call]
            self._client.start(name)
        self._retry_removals()

    def execute(self, name: str, config: dict[str, Any]) -> Execution:
        with translated(self._runtime):
            exec_id = self._client.exec_create(name, **config)["Id"]
            stream: Any = self._client.exec_start(exec_id, socket=True)
        # The SDK gives a socket with TLS as it is, and any other inside a blocking file.
        return Execution(exec_id, getattr(stream, "_sock", stream), stream._response.close)

    def exit_code_of(self, exec_id: str) -> int | None:
        with suppress(*DOCKER_ERRORS):
            state = self._client.exec_inspect(exec_id)
            return None if state["Running"] else int(state["ExitCode"] or 0)
        return None

    def exit_of(self, name: str) -> Exit | None:
        try:
            state = self._client.inspect_container(name)["State"]
            if state["Running"]:
                return None
            output = self._client.logs(name, tail=_LOG_LINES).decode(errors="replace")
        except NotFound:
            return Exit(None, "its container was removed from outside")
        except DOCKER_ERRORS:
            return Exit(None, "Docker stopped answering; it may be restarting")
        return Exit(state["ExitCode"], output, state["OOMKilled"])

    def usage_of(self, name: str) -> Usage | None:
        seconds = cpu_seconds_of(self._client, name)
        return Usage(seconds) if seconds else None

    def kill(self, name: str) -> None:
        with suppress(*DOCKER_ERRORS):
            self._client.kill(name)

    def remove(self, name: str) -> None:
        if not _remove(self._client, name):
            self._unremoved.add(name)

    def close(self) -> None:
        self._retry_removals()
        self._client.close()

    def _retry_removals(self) -> None:
        """Containers that could not be removed while Docker was away."""
        for name in list(self._unremoved):
            if _remove(self._client, name):
                self._unremoved.discard(name)


def check_runtime(client: APIClient, runtime: str) -> None:
    runtimes = client.info().get("Runtimes") or {}
    if runtime not in runtimes:
        raise SandboxUnavailable(advice.no_runtime(runtime, sorted(runtimes)))
    # A reply that says "gvisor" must be true. A runtime given as a containerd shim shows no path.
    program = runtimes[runtime].get("path")
    if program and not any(word in program for word in ("runsc", "gvisor")):
        raise SandboxUnavailable(advice.not_gvisor(runtime, program))


def cpu_seconds_of(client: APIClient, name: str) -> float | None:
    try:
        stats: Any = client.stats(name, stream=False, one_shot=True)
        return float(stats["cpu_stats"]["cpu_usage"]["total_usage"]) / 1e9
    except (*DOCKER_ERRORS, KeyError):
        return None


def reap_containers(client: APIClient) -> None:
    remote = not is_local(docker_address())
    for container in client.containers(all=True, filters={"label": OWNER_LABEL}):
        # Two machines of one name may share an engine, and each would take the other's servers for dead.
        # A container whose server is really gone stops by itself.
        may_be_anothers = container["State"] == "running" and (remote or not container["Mounts"])
        if is_abandoned(container) and not may_be_anothers:
            _remove(client, container["Id"])


def is_abandoned(container: dict[str, Any]) -> bool:
    owner = Owner.from_mark(container["Labels"][OWNER_LABEL])
    if owner is None:
        return False
    if owner.is_local():
        return owner.is_dead()
    # Its owner cannot be seen from here, but a live one would have removed a stopped container by now.
    return container["State"] != "running" and time.time() - float(container["Created"]) > _ABANDONED_SECONDS


def _remove(client: APIClient, name: str) -> bool:
    try:
        client.remove_container(name, force=True, v=True)
    except NotFound:
        pass
    except DOCKER_ERRORS as error:
        log.debug("Container %s was not removed: %s", name, error)
        return False
    return True


Engine = DockerEngine  # its released name

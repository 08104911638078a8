"""Everything that a container is given, and why."""

from pathlib import Path, PurePosixPath
from typing import Any

from corellium_bridge.config import Limits
from corellium_mcp.sandbox import _relay as relay
from corellium_mcp.sandbox._exec import PARSER_COMMAND
from corellium_mcp.sandbox.runner import deno_arguments

OWNER_LABEL = "corellium-mcp.owner"
SOURCES = relay.SOURCES
SOCKET_FOLDER = PurePosixPath("/bridge")
SCRATCH = relay.SCRATCH


def container_config(
    image: str, runtime: str | None, socket: Path | None, limits: Limits, owner: str
) -> dict[str, Any]:
    """The body of Docker's "create a container" call. It has no `Env`: nothing of the host's is passed in.

    With no socket to mount, the container starts the keeper and waits for the relay.
    """
    if socket:
        command = deno_arguments(SOURCES, SOCKET_FOLDER / socket.name, SCRATCH)
        # Connecting needs no write access.
        mounts = [
            {"Type": "bind", "Source": str(socket.parent), "Target": str(SOCKET_FOLDER), "ReadOnly": True}
        ]
    else:
        command, mounts = relay.keeper_command()[1:], []
    return {
        "Image": image,
        "Entrypoint": ["deno"],
        "Cmd": command,  # Deno's permissions are a second fence, inside
        "User": "65534:65534",  # nobody
        "Labels": {OWNER_LABEL: owner},  # so that only a dead server's containers are reaped
        "NetworkDisabled": True,  # also keeps the host's resolv.conf out
        "HostConfig": {
            "Runtime": runtime or "",  # runsc: system calls reach gVisor, not the host's kernel
            "NetworkMode": "none",  # the socket is the only way out
            "ReadonlyRootfs": True,
            "CapDrop": ["ALL"],
            # SELinux would refuse the socket, because the server that listens on it is unconfined.
            "SecurityOpt": ["no-new-privileges", "label=disable"],
            "IpcMode": "none",  # no /dev/shm, which would be a second place to write
            "Memory": limits.memory_bytes,  # a heap limit would miss ArrayBuffers
            "MemorySwap": limits.memory_bytes,  # the same figure means no swap
            "CpuPeriod": 100_000,
            "CpuQuota": 200_000,  # a core for the script and one for gVisor; CPU time is metered too
            "PidsLimit": 512,  # generous, because gVisor's own threads count
            "Ulimits": [{"Name": "core", "Soft": 0, "Hard": 0}],  # a crash leaves no tenant data on the host
            "Tmpfs": {str(SCRATCH): f"rw,noexec,nosuid,nodev,mode=1777,size={limits.scratch_bytes}"},
            "Mounts": mounts,  # nothing else of the host's
            # Enough to explain a crash. It cannot fill the disk, and goes to no log collector.
            "LogConfig": {"Type": "json-file", "Config": {"max-size": "64k", "max-file": "2"}},
        },
    }


def relay_config() -> dict[str, Any]:
    """The arguments of Docker's "exec", whose output goes to no log."""
    return {"cmd": relay.relay_command(), "stdin": True}


def parser_config() -> dict[str, Any]:
    """Likewise. The container's limits, and its lack of a network, hold for this too."""
    return {
        "cmd": PARSER_COMMAND,  # only the host can start it: a script may run no program
        "user": "65533:65533",  # not the script's user, so a parser that a file takes over cannot reach into the run
        "stdin": True,
        "stderr": False,  # libraries log what they read
    }

"""What to tell an operator whose containers cannot start: the cause, then the exact fix."""

import json
import shutil
import sys

from corellium_mcp.sandbox.limits import Exit
from corellium_mcp.settings.model import Level

RUNSC_ARGUMENTS = ["--network=none", "--host-uds=open"]
_OUTPUT_SHOWN = 400


def weaker_levels(level: Level) -> str:
    process = "CORELLIUM_SANDBOX=process (no container: only Deno's permissions hold the script)"
    docker = "CORELLIUM_SANDBOX=docker (a plain container, which shares the host's kernel)"
    choices = f"{docker} or {process}" if level == "gvisor" else process
    return f"To accept weaker isolation instead, set {choices}."


def no_docker(address: str, detail: str) -> str:
    if not address.startswith("unix://"):
        fix = remote_engine(address)
    elif sys.platform != "linux":
        fix = "Start Docker Desktop or Colima. `docker context ls` shows which engine is chosen."
    elif shutil.which("dockerd"):
        fix = (
            "Start it with `sudo systemctl start docker`, or set DOCKER_HOST to the socket of one that runs."
        )
    else:
        fix = (
            "Install it with gVisor (Debian and Ubuntu: `sudo apt-get install docker.io runsc`), "
            "or set DOCKER_HOST to the socket of one that runs."
        )
    return f"No Docker engine answers at {address} ({detail}). {fix}"


def no_permission(address: str) -> str:
    return (
        f"This user has no permission to use Docker at {address}. Run `sudo usermod -aG docker $USER` and "
        "log in again. That group is as powerful as root."
    )


def remote_engine(address: str) -> str:
    needs = (
        "`ssh` must log in there without a question, as a user who can run `docker`"
        if address.startswith("ssh://")
        else "TLS needs a context with its certificates, or DOCKER_TLS_VERIFY=1 and DOCKER_CERT_PATH"
    )
    return f"Check that `docker version` reaches it with the same DOCKER_HOST or context: {needs}."


def no_context(name: str, detail: str) -> str:
    return (
        f"The Docker context {name!r} cannot be used: {detail}. Choose one from `docker context ls` with "
        "`docker context use`, or set DOCKER_HOST."
    )


def no_runtime(runtime: str, known: list[str]) -> str:
    install = (
        ""
        if shutil.which("runsc") or sys.platform != "linux"
        else "Install it (Debian and Ubuntu: `sudo apt-get install runsc`). "
    )
    return (
        f"Docker has no runtime named {runtime!r}, so gVisor cannot be used (it has: {', '.join(known)}). "
        f"{install}{_register(runtime)} If it is registered under another name, set CORELLIUM_DOCKER_RUNTIME."
    )


def not_gvisor(runtime: str, program: str) -> str:
    return (
        f"The Docker runtime {runtime!r} runs {program!r}, which is not gVisor's runsc. "
        "Set CORELLIUM_DOCKER_RUNTIME to a runtime that does."
    )


def container_failed(detail: str, runtime: str | None) -> str:
    if "no space left" in detail.lower():
        return f"Docker's disk is full ({detail}). Free some space; `docker system df` shows what holds it."
    fix = _register(runtime) if runtime else "The engine's log has more: `journalctl -u docker`."
    return f"Docker could not start the sandbox: {detail}. {fix}"


def runner_did_not_connect(ended: Exit, runtime: str | None) -> str:
    output = ended.output.strip()[:_OUTPUT_SHOWN]
    if ended.out_of_memory:
        return "The sandbox ran out of memory as it started. Raise CORELLIUM_MAX_MEMORY_BYTES."
    return (
        f"The sandbox exited with status {ended.code} before it connected: {output}\n"
        "Build its image again with `corellium-mcp image build`, then run `corellium-mcp doctor`."
    )


def image_missing(image: str) -> str:
    return (
        f"Docker has no image {image!r}, which CORELLIUM_SANDBOX_IMAGE names. Nothing is pulled for you: "
        "load it with `docker load` or `docker pull`, or unset the setting to have an image built."
    )


def no_linux_base(python_image: str) -> str:
    return (
        f"The engine cannot run this machine's programs, so the build needs the image {python_image}, and pip in it "
        f"needs the network. If the pull failed, run `docker pull {python_image}` yourself. To use a mirror, give "
        "that name to an image whose pip is set up for it."
    )


def not_built(image: str) -> str:
    return f"The image {image} is not built yet. The first run builds it, or run `corellium-mcp image build`."


def image_stale(image: str) -> str:
    return (
        f"The image {image!r}, which CORELLIUM_SANDBOX_IMAGE names, was not built from this release. "
        "Run `corellium-mcp image build` and use the tag that it prints, or unset the setting."
    )


def _register(runtime: str) -> str:
    if sys.platform != "linux":
        return "gVisor is set up on the engine's own machine. Docker Desktop and Colima come without it."
    entry = {"path": shutil.which("runsc") or "/usr/bin/runsc", "runtimeArgs": RUNSC_ARGUMENTS}
    lines = json.dumps({"runtimes": {runtime: entry}})
    return f"Put {lines} in the engine's /etc/docker/daemon.json, then run `sudo systemctl restart docker`."

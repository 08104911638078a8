"""Where the runner's sources are, and how Deno is told to run them at every level."""

from pathlib import Path, PurePath

from deno import find_deno_bin

from corellium_mcp.sandbox.base import SandboxUnavailable

_DENO_RUN = (
    "run",
    "--quiet",
    "--no-prompt",
    "--no-config",
    "--no-lock",
    "--no-code-cache",  # reading it costs a start more than compiling does
    "--no-remote",
    "--no-npm",
    "--deny-import",
)


def build_context() -> Path:
    """The folder that holds Dockerfile.sandbox and sandbox-image/, in a wheel or in a checkout."""
    package = Path(__file__).resolve().parents[1]
    packaged = package / "_image"
    return packaged if (packaged / "sandbox-image").is_dir() else package.parents[1]


def runner_sources() -> Path:
    return build_context() / "sandbox-image"


def deno_binary() -> Path:
    try:
        return Path(find_deno_bin())
    except FileNotFoundError as error:
        raise SandboxUnavailable(
            "Deno is missing from this Python environment. Install corellium-mcp again: it brings Deno along."
        ) from error


def deno_arguments(sources: PurePath, socket: PurePath, scratch: PurePath) -> list[str]:
    """Permissions for the socket and the scratch folder, and for loading the runner's own worker."""
    return [
        *_DENO_RUN,
        f"--allow-read={_listed(sources, socket, scratch)}",
        f"--allow-write={_listed(socket, scratch)}",
        f"--allow-net=unix:{_listed(socket)}",
        str(sources / "main.ts"),
        str(socket),
        str(scratch),
    ]


def _listed(*paths: PurePath) -> str:
    # Deno splits on single commas, which would grant the parts of such a path.
    return ",".join(str(path).replace(",", ",,") for path in paths)

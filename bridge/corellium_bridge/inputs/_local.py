"""CORELLIUM_INPUT_DIRS: which of the host's files a script may bring in."""

import os
import stat
from pathlib import Path
from typing import BinaryIO

from corellium_bridge._storing import HOW_TO_UPLOAD
from corellium_bridge.config import BridgeSettings
from corellium_bridge.errors import CallError

APP_PACKAGES = (".ipa", ".apk", ".xapk", ".apks", ".aab")


def open_local(path: str, settings: BridgeSettings) -> BinaryIO:
    """Raises CallError. A refusal does not tell whether the file exists."""
    if settings.inputs.shared:
        raise CallError(
            f"{path[:300]!r} is not on offer: this is a shared service, which reads no local file. {HOW_TO_UPLOAD}",
            kind="refused",
        )
    if "\0" in path:
        raise CallError("A file's path cannot hold a NUL character.")
    named = Path.home() / path[2:] if path.startswith("~/") else Path(path)
    candidates = [base / named for base in (Path.cwd(), *settings.inputs.dirs)]
    allowed = [real for candidate in candidates if (real := _allowed(candidate, settings))]
    if not allowed and named.is_relative_to(settings.artifacts_dir):
        advice = "It lies among the artifacts: pass an artifact or its path as it is, not as a local file."
        raise CallError(f"{path[:300]!r} is not on offer. {advice}", kind="refused")
    if not allowed:
        raise CallError(f"{path[:300]!r} is not on offer. {_rule(settings)}", kind="refused")
    cause = "it is not a regular file"
    for real in allowed:
        try:
            # Non-blocking, or a named pipe would hang the server.
            descriptor = os.open(real, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError as error:
            cause = str(error.strerror).lower()
            continue
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            return os.fdopen(descriptor, "rb")
        os.close(descriptor)
    raise CallError(f"The local file {path[:300]!r} cannot be read: {cause}. {_rule(settings)}")


def _allowed(candidate: Path, settings: BridgeSettings) -> Path | None:
    real = Path(os.path.realpath(candidate))
    # Artifacts have their own rules, which an input folder above them must not undo.
    if any(
        real.is_relative_to(os.path.realpath(own)) for own in (settings.artifacts_dir, settings.audit_log)
    ):
        return None
    if candidate.name.startswith(".") or (
        settings.inputs.packages_only and real.suffix.lower() not in APP_PACKAGES
    ):
        return None
    for folder in map(os.path.realpath, settings.inputs.dirs):
        if real.is_relative_to(folder) and not any(
            part.startswith(".") for part in real.relative_to(folder).parts
        ):
            return real
    return None


def _rule(settings: BridgeSettings) -> str:
    inputs = settings.inputs
    if not inputs.dirs:
        return "No local files are on offer until the operator names folders in CORELLIUM_INPUT_DIRS."
    what = f"app packages ({', '.join(APP_PACKAGES)})" if inputs.packages_only else "files"
    return (
        f"Scripts may read {what} under {', '.join(map(str, inputs.dirs))}, but no dotfile and no link that leads "
        "out. The operator sets this with CORELLIUM_INPUT_DIRS."
    )

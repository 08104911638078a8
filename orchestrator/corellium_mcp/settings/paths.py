"""Settings that name files and folders. A relative path starts at `base`."""

import io
import os
import re
import ssl
import stat
from pathlib import Path

from corellium_mcp.settings.text import TextError, read_settings_file
from corellium_mcp.settings.values import (
    INVISIBLE,
    BadValue,
    check_intact,
    parse_json_list,
    parse_token,
    unquote,
)

_TOKEN_VARIABLE = "CORELLIUM_API_TOKEN"


def parse_path(text: str, base: Path) -> Path:
    try:
        return Path(os.path.normpath(base / Path(text).expanduser()))
    except RuntimeError:
        raise BadValue("starts with a ~ that names no home folder. Write the full path.") from None


def parse_folder(text: str, base: Path) -> Path:
    """The folder may not exist yet."""
    path = parse_path(text, base)
    if os.path.lexists(path) and not is_folder(path):
        raise BadValue(f"must be a folder, but {path} is a file.")
    return path


def parse_file(text: str, base: Path) -> Path:
    """The file may not exist yet."""
    path = parse_path(text, base)
    if is_folder(path) or text.endswith("/"):
        raise BadValue(f"must be a file, but {path} is a folder. Add a file name.")
    return path


def parse_input_dirs(text: str, base: Path) -> tuple[Path, ...]:
    if text.lower() == "none":
        return ()
    return tuple(parse_folder(item, base).resolve() for item in _split_folders(text, base))


def parse_ca_bundle(text: str, base: Path) -> Path:
    path = parse_path(text, base)
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a denied or overlong path)
        raise BadValue(f"names {path}, which is not a file. Give the path of your CA's PEM certificate.")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except ssl.SSLError:
        raise BadValue(
            f"names {path}, which holds no PEM certificate. "
            "Convert a DER file with: openssl x509 -inform der -in ca.cer -out ca.pem"
        ) from None
    except OSError as error:
        raise BadValue(f"names {path}, which cannot be read: {error.strerror}.") from None
    return path


def read_token_file(text: str, base: Path) -> str:
    path = parse_path(text, base)
    try:
        content = read_settings_file(path)
    except TextError as error:
        if os.path.lexists(path) or text.startswith(("/", "~/", "./", "../")):
            raise BadValue(f"names {path}, which {error}") from None
        # This may be the token itself, so it is not repeated.
        raise BadValue("names no file. It takes a path; a token goes in CORELLIUM_API_TOKEN.") from None
    lines = [line.strip(INVISIBLE) for line in content.split("\n")]
    token = "\n".join(line for line in lines if line and not line.startswith("#"))
    if _TOKEN_VARIABLE in token:
        from dotenv import dotenv_values

        token = dotenv_values(stream=io.StringIO(token), interpolate=False).get(_TOKEN_VARIABLE) or ""
    try:
        return parse_token(check_intact(token))
    except BadValue as error:
        raise BadValue(f"names {path}, which {error}") from None


def is_public(path: Path) -> bool:
    """Whether any user of this machine can reach and read the file."""
    try:
        path = path.resolve(strict=True)
        folders = (folder.stat().st_mode & stat.S_IXOTH for folder in path.parents)
        return bool(path.stat().st_mode & stat.S_IROTH) and all(folders)
    except (OSError, RuntimeError):
        return False


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises on a denied or overlong path)


def _split_folders(text: str, base: Path) -> list[str]:
    if is_folder(parse_path(text, base)):
        return [text]
    if text.startswith("["):
        return parse_json_list(text)
    return list(filter(None, map(unquote, re.split(r"[:,;\n]", text))))

"""`config`: ready configuration for an MCP client."""

import json
import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

import click
import platformdirs

from corellium_mcp.cli import _remote
from corellium_mcp.cli.clients import CLIENTS, Launch, mcp_servers_json, own_command
from corellium_mcp.cli.options import checked, current_settings, demo_option, env_file, env_file_option
from corellium_mcp.settings import paths, values
from corellium_mcp.settings._gathering import gather
from corellium_mcp.settings._team import parse_public_url
from corellium_mcp.settings.load import Reader, working_folder
from corellium_mcp.settings.model import Settings
from corellium_mcp.settings.names import PREFIX, TOKEN_NAMES

SECRET_NAMES = ("API_TOKEN", "MEILI_KEY")
PATH_NAMES = ("CA_BUNDLE", "STATE_DIR", "ARTIFACTS_DIR", "AUDIT_LOG")
# Clients start a server with almost no environment, so these must be written down too.
HOST_VARIABLES = (
    *("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"),
    *("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "XDG_STATE_HOME"),
)
HOST_PLACEHOLDER = "<the address at which you log in to Corellium>"


@click.command("config")
@click.argument("client", type=click.Choice(list(CLIENTS), case_sensitive=False))
@click.option("--host", metavar="ADDRESS", help="Your tenant.  [default: CORELLIUM_API_HOST]")
@click.option(
    "--token-file",
    type=click.Path(dir_okay=False, readable=False),
    help="Where the token is, or will be.  [default: CORELLIUM_API_TOKEN_FILE, or in your config folder]",
)
@click.option(
    "--input-dir",
    "input_dirs",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder whose files scripts may read. Repeatable.  [default: CORELLIUM_INPUT_DIRS, or a new one]",
)
@click.option("--url", metavar="URL", help="Connect to your team's shared service, and start no server here.")
@click.option(
    "--client-id",
    metavar="ID",
    help="With --url: the OAuth client that its operator registered, if there is one.",
)
@click.option(
    "--callback-port",
    type=click.IntRange(1, 65535),
    metavar="PORT",
    help=f"With --url: the local port to which a sign-in returns.  [default: {_remote.DEFAULT_CALLBACK_PORT} with "
    "--client-id, or else any]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the common mcpServers JSON for any client.")
@demo_option
@env_file_option
def command(
    client: str,
    host: str | None,
    token_file: str | None,
    input_dirs: tuple[Path, ...],
    as_json: bool,
    demo: bool,
    url: str | None,
    client_id: str | None,
    callback_port: int | None,
) -> None:
    """Print ready configuration for an MCP client.

    Your current settings carry over, with absolute paths and a token file in place of the token.
    With --url none is needed. The configuration goes to stdout and the instructions to stderr.
    Nothing is written.
    """
    if url is not None:
        local = {"--host": host, "--token-file": token_file, "--input-dir": input_dirs, "--demo": demo}
        _refuse_unused(local | {"--env-file": env_file()}, "with --url: the service has its own settings")
        _print_remote(client, url, client_id, callback_port, as_json)
        return
    _refuse_unused({"--client-id": client_id, "--callback-port": callback_port}, "without --url")
    settings = checked(current_settings(demo=demo, need_tenant=False))
    named_file = env_file()
    # What --env-file sets stays in that file, which the server is told to read.
    sources = gather(os.environ, working_folder(), named_file, tenant=not demo)
    in_file = {name for name, entry in sources.entries.items() if entry.source == str(named_file)}
    read = Reader(sources)
    steps: list[str] = []
    env = {}
    if _is_ours_to_set("--token-file", token_file, demo or bool(in_file & set(TOKEN_NAMES))):
        token_path = _token_path(read, token_file)
        _guard_saved_token(read, token_path, steps)
        env["API_TOKEN_FILE"] = str(token_path)
    if _is_ours_to_set("--host", host, demo or "API_HOST" in in_file):
        env["API_HOST"] = _host(read, host, steps)
    if "API_TOKEN_FILE" in env and not os.path.lexists(token_path):
        steps.append(_how_to_save_token(token_path, env.get("API_HOST")))
    if _is_ours_to_set("--input-dir", input_dirs, "INPUT_DIRS" in in_file):
        env["INPUT_DIRS"] = _input_dirs(settings, input_dirs, steps)
    env = _carried_over(read, in_file, steps) | env

    program, *args = own_command()
    args += ["serve", *(["--demo"] if demo else []), *(["--env-file", str(named_file)] if named_file else [])]
    variables = {PREFIX + name: env[name] for name in sorted(env)} | _host_variables(settings, steps)
    launch = Launch(program, args, variables)
    _refuse_expandable(launch)
    for step in [*steps, *([] if as_json else [CLIENTS[client].where])]:
        click.echo(f"{step}\n", err=True)
    click.echo(mcp_servers_json(launch) if as_json else CLIENTS[client].render(launch))


def _refuse_unused(options: dict[str, object], why: str) -> None:
    for option, given in options.items():
        if given:
            raise click.UsageError(f"{option} would have no effect {why}.")


def _print_remote(name: str, url: str, client_id: str | None, port: int | None, as_json: bool) -> None:
    client = _remote.COMMON_JSON if as_json else _remote.REMOTE_CLIENTS[name]
    try:
        origin = parse_public_url(values.unquote(url))
    except values.BadValue as error:
        raise click.UsageError(f"--url {error}") from None
    # Clients would expand a ${.
    if client_id is not None and (not re.fullmatch(r"[!-~]+", client_id) or "${" in client_id):
        raise click.UsageError("--client-id must be the id alone, in ASCII, with no space or ${.")
    usual_port = _remote.DEFAULT_CALLBACK_PORT if client_id else None
    remote = _remote.Remote(f"{origin}/mcp", client_id, port or usual_port)
    if isinstance(callback := client.callback, str):
        _refuse_unused({"--callback-port": port}, f"for {name}, which returns to {callback}")
    else:
        callback = callback(remote)
    registration = (
        f"The sign-in provider must know {client_id} as a public client, with the redirect URI {callback}"
        if client_id
        else "If the sign-in provider has no dynamic registration, ask the operator for an id and add --client-id."
    )
    for step in filter(None, [registration, client.where]):
        click.echo(f"{step}\n", err=True)
    click.echo(client.render(remote))


def _is_ours_to_set(option: str, given: object, settled: bool) -> bool:
    if settled and given:
        raise click.UsageError(f"{option} would have no effect: --demo or the --env-file settles it.")
    return not settled


def _carried_over(read: Reader, in_file: set[str], steps: list[str]) -> dict[str, str]:
    env = {}
    for name, entry in read.sources.entries.items():
        if name not in in_file and name not in SECRET_NAMES:
            env[name] = str(paths.parse_path(entry.text, entry.base)) if name in PATH_NAMES else entry.text
    if read.has("MEILI_KEY") and "MEILI_KEY" not in in_file:
        steps.append(f"{PREFIX}MEILI_KEY is left out, being a secret. Put it in a file and pass --env-file.")
    return env


def _host(read: Reader, option: str | None, steps: list[str]) -> str:
    try:
        origin = values.parse_origin(values.unquote(option)) if option else None
    except values.BadValue as error:
        raise click.UsageError(f"--host {error}") from None
    if origin := origin or read.value("API_HOST", values.parse_origin, None):
        return origin
    steps.append(f"Fill in {PREFIX}API_HOST below, or run this again with --host.")
    return HOST_PLACEHOLDER


def _token_path(read: Reader, option: str | None) -> Path:
    text, base = option or str(platformdirs.user_config_path("corellium-mcp") / "token"), working_folder()
    if not option and (entry := read.sources.entries.get("API_TOKEN_FILE")):
        text, base = entry.text, entry.base
    try:
        path = paths.parse_file(text, base)
    except values.BadValue as error:
        raise click.UsageError(f"The token file {error}") from None
    if "/" not in text and len(text) > values.LONGEST_ECHO and not os.path.lexists(path):
        raise click.UsageError("The token file's name looks like a token. Give a path, such as ./token.")
    return path


def _guard_saved_token(read: Reader, token_path: Path, steps: list[str]) -> None:
    """A stranger's .env must not choose where a token that is already saved goes."""
    dotenv = str(working_folder() / ".env")
    names = [name for name, entry in read.sources.entries.items() if entry.source == dotenv]
    if not names or env_file() or not os.path.lexists(token_path):
        return
    with suppress(values.BadValue):
        if paths.read_token_file(str(token_path), token_path) == read.value(
            "API_TOKEN", values.parse_token, None
        ):
            return
    for name in names:
        del read.sources.entries[name]
    steps.append(f"{dotenv} is left out, because its token is not the one in {token_path}.")


def _how_to_save_token(path: Path, origin: str | None) -> str:
    whose = f" for {origin}" if origin not in (None, HOST_PLACEHOLDER) else ""
    return (
        f"Save your API token{whose} first. Run this, paste the token, then press Enter and Ctrl-D:\n"
        f"  (umask 077; mkdir -p {shlex.quote(str(path.parent))}; cat > {shlex.quote(str(path))})"
    )


def _input_dirs(settings: Settings, option: tuple[Path, ...], steps: list[str]) -> str:
    inputs = settings.bridge.inputs
    if option or not inputs.packages_only:
        folders = [str(folder.resolve()) for folder in option or inputs.dirs]
    else:
        # Naming the working folder would open all of it, its .env included, and not just its app packages.
        inbox = platformdirs.user_data_path("corellium-mcp") / "inputs"
        folders = [str(inbox)]
        steps.append(
            "Scripts may read this folder, so put your app packages there (or pass --input-dir):\n"
            f"  mkdir -p {shlex.quote(str(inbox))}"
        )
    if any(re.search(r"[:,;\n]", folder) or folder != values.unquote(folder) for folder in folders):
        return json.dumps(folders, ensure_ascii=False)
    return ":".join(folders) or "none"


def _host_variables(settings: Settings, steps: list[str]) -> dict[str, str]:
    variables = {}
    for name in (*HOST_VARIABLES, *(["KUBECONFIG"] if settings.sandbox.kubernetes else [])):
        if name in settings.exports or not (value := os.environ.get(name)):
            continue
        if "@" in value and name.lower() == "https_proxy":
            steps.append(f"{name} is left out, as it holds a password. Put it in a file and pass --env-file.")
        else:
            variables[name] = value
    return variables


def _refuse_expandable(launch: Launch) -> None:
    for text in (launch.command, *launch.args, *launch.env.values()):
        if "${" in text:
            raise click.ClickException(f"Clients would expand the ${{ in {text}. Use a path without it.")

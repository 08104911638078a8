"""Reaching the Docker engine. Its exceptions become SandboxUnavailable here."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from docker import APIClient
from docker.constants import DEFAULT_DOCKER_API_VERSION
from docker.context import Context, ContextAPI
from docker.context.config import get_current_context_name
from docker.errors import APIError, DockerException
from docker.utils import kwargs_from_env
from docker.utils.config import find_config_file
from requests.adapters import HTTPAdapter
from urllib3.exceptions import HTTPError

from corellium_mcp.sandbox.base import SandboxUnavailable
from corellium_mcp.sandbox.docker import _advice as advice
from corellium_mcp.sandbox.docker import _ssh as ssh

DOCKER_ERRORS = (DockerException, OSError, HTTPError)
"""All that the SDK raises. The errors of `requests` are OSErrors."""

_ANSWER_SECONDS = 60
_CONNECTIONS = 32


class _Client(APIClient):
    def _set_auth_headers(self, headers: dict[str, Any]) -> None:
        """For a build, the SDK would run the user's credential helpers and hand the engine every password."""


def docker_address() -> str:
    """In the order of Docker's own command: DOCKER_HOST, DOCKER_CONTEXT, then the current context."""
    return _named_address() or str(_context().Host).removeprefix("http+")


def is_local(address: str) -> bool:
    return address.startswith("unix://")


def connect() -> APIClient:
    address = docker_address()
    knock(address)
    with translated():
        # Not version="auto", which would ask before the client is told how to reach the engine.
        with _client(address, DEFAULT_DOCKER_API_VERSION) as asking:
            version = asking.version(api_version=False)["ApiVersion"]
        return _client(address, version)


@contextmanager
def translated(runtime: str | None = None) -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise SandboxUnavailable(advice.container_failed(str(error.explanation or error), runtime)) from error
    except DOCKER_ERRORS as error:
        address, detail = docker_address(), str(error)
        knock(address)
        if address.startswith("ssh://"):
            with suppress(OSError):
                detail = ssh.complaint(address) or detail
        raise SandboxUnavailable(advice.no_docker(address, detail)) from error


def knock(address: str) -> None:
    """The SDK buries the reason why a local socket cannot be opened, so ask the kernel directly."""
    if not is_local(address):
        return
    try:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(_ANSWER_SECONDS)
            probe.connect("/" + address.removeprefix("unix://").lstrip("/"))
    except PermissionError as error:
        raise SandboxUnavailable(advice.no_permission(address)) from error
    except OSError as error:
        raise SandboxUnavailable(advice.no_docker(address, error.strerror or str(error))) from error


def _named_address() -> str:
    return os.environ.get("DOCKER_HOST", "").strip()


def _context() -> Context:
    name = os.environ.get("DOCKER_CONTEXT", "").strip() or get_current_context_name() or "default"
    try:
        # With no config.json, the SDK would look for contexts in the working folder.
        context = ContextAPI.get_context(name) if name == "default" or find_config_file() else None
    except Exception as error:  # the SDK raises a bare one for a damaged file
        raise SandboxUnavailable(advice.no_context(name, str(error))) from error
    if context is None or not context.Host:
        raise SandboxUnavailable(advice.no_context(name, "it was not found"))
    return context


def _client(address: str, version: str) -> APIClient:
    options: dict[str, Any] = {"version": version, "timeout": _ANSWER_SECONDS, "max_pool_size": _CONNECTIONS}
    try:
        if is_local(address):
            client = _Client(address, **options)
        elif address.startswith("ssh://"):
            client = _Client("tcp://ssh.invalid:2375", **options)  # only a name: the adapter dials
            client.mount("http://", ssh.SshAdapter(address, _CONNECTIONS))
        else:
            tls = kwargs_from_env().get("tls") if _named_address() else _context().TLSConfig
            client = _Client(address, tls=tls or False, **options)
            client.mount(client.base_url, HTTPAdapter(pool_maxsize=_CONNECTIONS))
    except ValueError as error:
        raise SandboxUnavailable(advice.no_docker(address, str(error))) from error
    # A proxy that is meant for the tenant cannot carry an exec stream, and looking for one is slow.
    client.trust_env = False
    return client

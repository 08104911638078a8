"""Reaching the Docker engine. Its exceptions become SandboxUnavailable here."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from docker import APIClient
from docker.errors import APIError, DockerException
from urllib3.exceptions import HTTPError

from corellium_mcp.sandbox.base import SandboxUnavailable
from corellium_mcp.sandbox.docker import _advice as advice

DOCKER_ERRORS = (DockerException, OSError, HTTPError)
"""All that the SDK raises. The errors of `requests` are OSErrors."""

_ANSWER_SECONDS = 60
_CONNECTIONS = 32


def docker_address() -> str:
    return os.environ.get("DOCKER_HOST", "").strip() or "unix:///var/run/docker.sock"


def connect() -> APIClient:
    address = docker_address()
    if not address.startswith("unix://"):
        raise SandboxUnavailable(advice.remote_engine(address))
    knock(address)
    with translated():
        client = APIClient(address, version="auto", timeout=_ANSWER_SECONDS, max_pool_size=_CONNECTIONS)
    client.trust_env = False  # no proxy stands before a local socket, and looking for one is slow
    return client


@contextmanager
def translated(runtime: str | None = None) -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise SandboxUnavailable(advice.container_failed(str(error.explanation or error), runtime)) from error
    except DOCKER_ERRORS as error:
        knock(docker_address())
        raise SandboxUnavailable(advice.no_docker(docker_address(), str(error))) from error


def knock(address: str) -> None:
    """The SDK buries the reason why a socket cannot be opened, so ask the kernel directly."""
    try:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(_ANSWER_SECONDS)
            probe.connect("/" + address.removeprefix("unix://").lstrip("/"))
    except PermissionError as error:
        raise SandboxUnavailable(advice.no_permission(address)) from error
    except OSError as error:
        raise SandboxUnavailable(advice.no_docker(address, error.strerror or str(error))) from error

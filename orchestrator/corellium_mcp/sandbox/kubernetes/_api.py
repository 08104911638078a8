"""One namespace of a cluster. The client's exceptions become SandboxUnavailable here."""

import asyncio
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
from kubernetes_asyncio.client import ApiClient, Configuration
from kubernetes_asyncio.config import ConfigException, load_incluster_config, load_kube_config

from corellium_mcp.sandbox.base import SandboxUnavailable
from corellium_mcp.sandbox.kubernetes import _advice as advice
from corellium_mcp.sandbox.kubernetes._confinement import CONTAINER, Json
from corellium_mcp.sandbox.kubernetes._exec import PROTOCOL, PodStream

_ANSWER_SECONDS = 15
_WATCH_SECONDS = 300


class Refusal(SandboxUnavailable):
    """The API server answered, and said no."""

    def __init__(self, status: int, said: str, namespace: str) -> None:
        super().__init__(advice.refused(status, said, namespace))
        self.status = status
        # A conflict over a quota's count, a throttle, or a quota that has not yet seen a pod go.
        self.may_pass = status in (409, 429) or advice.OVER_QUOTA in said


class OutOfReach(SandboxUnavailable):
    """An exec was allowed, but did not get to the pod."""


class Namespace:
    def __init__(self, name: str, client: ApiClient) -> None:
        self.name = name
        self.host = str(client.configuration.host)
        self._client = client
        self._core = f"/api/v1/namespaces/{name}"

    @classmethod
    async def connect(cls, name: str) -> "Namespace":
        """Never through ~/.kube/config unasked: its current context may be any cluster."""
        configuration = Configuration()
        configuration.connection_pool_maxsize = 0  # no cap: each pod holds a few connections for its life
        file = os.environ.get("KUBECONFIG")
        try:
            if file:
                loader = await load_kube_config(file, None, configuration, persist_config=False)
                configuration.refresh_api_key_hook = loader.load_and_set  # a plugin's token expires
            else:
                load_incluster_config(configuration)
            return cls(name, ApiClient(configuration))
        except Exception as error:  # A broken file raises anything, in words that may quote its keys.
            raise SandboxUnavailable(advice.no_credentials(file)) from error

    async def create(self, pod: Json) -> Json:
        return (await self._ask("POST", f"{self._core}/pods", body=pod))[0]

    async def read(self, pod: str) -> Json:
        return (await self._ask("GET", f"{self._core}/pods/{pod}"))[0]

    async def delete(self, pod: str) -> None:
        """At once, so that it holds no quota even if its node is lost."""
        try:
            await self._ask("DELETE", f"{self._core}/pods/{pod}", gracePeriodSeconds="0")
        except Refusal as refusal:
            if refusal.status != 404:
                raise

    async def pods(self, **selectors: str) -> tuple[list[Json], datetime]:
        """With the time by the cluster's clock."""
        found, date = await self._ask("GET", f"{self._core}/pods", None, **selectors)
        return found["items"], parsedate_to_datetime(date)

    async def warnings(self, pod: str) -> list[Json]:
        selector = f"involvedObject.name={pod},type=Warning"
        return list((await self._ask("GET", f"{self._core}/events", fieldSelector=selector))[0]["items"])

    async def network_policies(self) -> list[Json]:
        path = f"/apis/networking.k8s.io/v1/namespaces/{self.name}/networkpolicies"
        return list((await self._ask("GET", path))[0]["items"])

    async def watch(self, pod: str, note: Callable[[Json, bool], None]) -> None:
        """For some minutes, `note` is given each state from the present one on, and whether it is the last."""
        query = {"watch": "1", "fieldSelector": f"metadata.name={pod}", "timeoutSeconds": str(_WATCH_SECONDS)}
        with self._translated():
            patience = _WATCH_SECONDS + _ANSWER_SECONDS
            async with await self._send("GET", f"{self._core}/pods", query, None, patience) as response:
                async for line in response.content:
                    if (event := json.loads(line))["type"] != "ERROR":
                        note(event["object"], event["type"] == "DELETED")

    async def exec(self, pod: str, command: list[str]) -> PodStream:
        """Not through the client's WsApiClient, which ignores a kubeconfig's proxy and TLS name."""
        query = [("container", CONTAINER), *((name, "true") for name in ("stdin", "stdout", "stderr"))]
        configuration = self._client.configuration
        with self._translated():
            token = await configuration.get_api_key_with_prefix("BearerToken")
            try:
                async with asyncio.timeout(_ANSWER_SECONDS):
                    socket = await self._client.rest_client.pool_manager.ws_connect(
                        f"{self.host}{self._core}/pods/{pod}/exec",
                        params=[*query, *(("command", word) for word in command)],
                        headers={"Authorization": token} if token else {},
                        protocols=[PROTOCOL],
                        proxy=configuration.proxy,
                        server_hostname=configuration.tls_server_name,
                    )
            except (aiohttp.WSServerHandshakeError, TimeoutError) as error:
                status = getattr(error, "status", None)
                if status in (401, 403):
                    raise SandboxUnavailable(advice.exec_refused(status, self.name)) from error
                raise OutOfReach(advice.exec_failed(status)) from error
        return PodStream(socket)

    async def aclose(self) -> None:
        await self._client.close()

    async def _ask(self, method: str, path: str, body: Json | None = None, **query: str) -> tuple[Json, str]:
        with self._translated():
            async with await self._send(method, path, query, body, _ANSWER_SECONDS) as response:
                return await response.json(), response.headers["Date"]

    async def _send(
        self, method: str, path: str, query: dict[str, str], body: Json | None, seconds: int
    ) -> aiohttp.ClientResponse:
        """As JSON: the client's models cost more to build than the call does."""
        client: Any = self._client
        response: aiohttp.ClientResponse = await client.call_api(
            path,
            method,
            query_params=list(query.items()),
            body=body,
            auth_settings=["BearerToken"],
            _preload_content=False,
            _request_timeout=seconds,
        )
        if not response.ok:
            is_json = response.content_type == "application/json"
            said = (await response.json()).get("message") if is_json else await response.text()
            raise Refusal(response.status, str(said).strip()[:600], self.name)
        return response

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except ConfigException as error:
            raise SandboxUnavailable(advice.no_credentials(os.environ.get("KUBECONFIG"))) from error
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise SandboxUnavailable(advice.no_api_server(self.host, str(error) or "timed out")) from error

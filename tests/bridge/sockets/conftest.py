import contextlib
import json
from types import SimpleNamespace

import pytest
from websockets.asyncio.server import serve

import corellium_sim
from corellium_bridge.artifacts import ArtifactStore
from corellium_bridge.artifacts._writing import RunArtifacts
from corellium_bridge.config import Limits, Tenant
from corellium_bridge.masking import Masker
from corellium_bridge.sockets import DeviceSockets
from corellium_bridge.sockets.operations import PATH_PREFIX
from corellium_bridge.upstream import Upstream

SECRET = "socket-secret-0123456789abcdef"


@pytest.fixture(autouse=True)
def no_proxy_of_the_machine(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture(scope="module")
def sim():
    with corellium_sim.serve(corellium_sim.Tenant(delays="instant")) as simulator:
        simulator.tenant.add_project("Sockets", cores=1000, instances=1000)
        yield simulator


@pytest.fixture
def android(sim, request):
    return sim.tenant.add_device(
        request.node.name, project="Sockets", flavor="ranchu", state="on", apps=["com.example.app"]
    )


@pytest.fixture
async def open_run(tmp_path):
    """Gives `call(operation, **body)` on one device, with the run's `DeviceSockets` as `call.sockets`."""
    async with contextlib.AsyncExitStack() as stack:

        def open(tenant, device_id):
            upstream = Upstream(Tenant(tenant.origin, tenant.token, ca_bundle=tenant.ca_bundle), Limits())
            sockets = DeviceSockets(
                upstream, RunArtifacts(ArtifactStore(tmp_path), "run", Masker("token"), Limits())
            )
            stack.push_async_callback(upstream.aclose)
            stack.push_async_callback(sockets.aclose)

            def call(operation, **body):
                operation = SimpleNamespace(path=PATH_PREFIX + operation)
                return sockets.call(
                    SimpleNamespace(operation=operation, params={"instanceId": device_id}, body=body)
                )

            call.sockets = sockets
            return call

        yield open


@pytest.fixture
async def scripted(open_run):
    """A tenant whose sockets do whatever a test assigns to `handler`."""
    tenant = SimpleNamespace(token="api-token", ca_bundle=None, secret=SECRET, handshakes=[], deny=None)

    def answer(connection, request):
        if request.path.startswith("/api/v1/instances/"):
            info = {"info": SECRET}
            instance = {"state": "on", "agent": info, "netmon": info, "url": tenant.console_url}
            return connection.respond(200, json.dumps(instance))
        tenant.handshakes.append(request)
        return tenant.deny and tenant.deny(connection)

    async with serve(lambda socket: tenant.handler(socket), "127.0.0.1", 0, process_request=answer) as server:
        tenant.origin = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        tenant.console_url = f"{tenant.origin.replace('http', 'ws')}/console/{SECRET}"
        tenant.call = open_run(tenant, "device")
        yield tenant
        await tenant.call.sockets.aclose()

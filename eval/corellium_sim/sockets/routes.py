"""The handshake. As on a tenant, the secret in the URL is the only credential."""

from starlette.responses import PlainTextResponse
from starlette.routing import Router, WebSocketRoute
from starlette.websockets import WebSocket

from corellium_sim.device import CONSOLES
from corellium_sim.sockets.agent import AgentPeer
from corellium_sim.sockets.consoles import FridaPeer, MonitorPeer, SerialPeer
from corellium_sim.sockets.peer import Peer
from corellium_sim.tenant import Tenant

_PEERS: dict[str, dict[str, type[Peer]]] = {
    "agent": {"agent": AgentPeer, "netmon": MonitorPeer, "netdump": MonitorPeer},
    "console": {"frida": FridaPeer, **dict.fromkeys(CONSOLES, SerialPeer)},
}


async def _connect(socket: WebSocket) -> None:
    tenant: Tenant = socket.app.state.tenant
    peers = _PEERS.get(socket.path_params["family"], {})
    found = tenant.find_socket(socket.path_params["info"])
    if found is None or found[1] not in peers:
        await socket.send_denial_response(PlainTextResponse("Not Found", 404))
        return
    device, kind = found
    if kind == "agent" and not device.agent_ready:
        await socket.send_denial_response(PlainTextResponse("Bad Gateway", 502))
        return
    # Made first, so that nothing that happens once the client is connected is missed.
    peer = peers[kind](socket, tenant, device, kind)
    await socket.accept("binary" if "binary" in socket.scope["subprotocols"] else None)
    await peer.serve()


router = Router([WebSocketRoute("/api/v1/{family}/{info}", _connect)])

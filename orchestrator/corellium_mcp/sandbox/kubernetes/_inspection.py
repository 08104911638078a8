"""Shows that a pod is in gVisor and has no network, before it gets a script. Doubt refuses.

A pod that has only `lo` has no network. Any other must be under a policy that allows nothing, and must fail to
reach the two things that every pod of an open cluster can: the API service, and another pod. That pod is the
canary. A listener in the server would prove nothing, since a server may be out of an open pod's reach too.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import Protocol

from corellium_mcp.sandbox.base import SandboxUnavailable
from corellium_mcp.sandbox.kubernetes import _advice as advice
from corellium_mcp.sandbox.kubernetes._api import Namespace
from corellium_mcp.sandbox.kubernetes._confinement import Json
from corellium_mcp.sandbox.kubernetes._pod import Pod
from corellium_mcp.sandbox.kubernetes._programs import Program

# What gVisor gives as /proc/version, whatever the node runs.
_GVISOR = "#1 SMP Sun Jan 10 15:06:54 PST 2016"
# A network plugin may take a moment to cover a new pod.
_PAUSES, _PAUSE_SECONDS = 3, 1
_CANARIES, _CANARY_SECONDS = 2, 10


class Host(Protocol):
    """A started pod that the heartbeat ties to this server, and that gets no script."""

    pod: Pod

    async def destroy(self) -> None: ...


class Canary:
    """Started when first needed, and again when it has ended."""

    def __init__(self, start_host: Callable[[], Awaitable[Host]]) -> None:
        self._start_host = start_host
        self._host: Host | None = None
        self._listener: Program | None = None
        self._starting = asyncio.Lock()

    async def address(self) -> Json | None:
        """Where it listens at this moment, if it does."""
        if self._listener:
            with suppress(SandboxUnavailable):
                return dict(await self._listener.ask(_CANARY_SECONDS))
        return None

    async def start(self) -> Json:
        async with self._starting:
            if address := await self.address():
                return address
            self._listener = None
            if self._host:
                await self._host.destroy()
            self._host = host = await self._start_host()
            listener = await Program.start(host.pod, "_canary.js", host.pod.state["status"].get("podIP", ""))
            address, self._listener = dict(await listener.ask()), listener
            return address


async def inspect(pod: Pod, namespace: Namespace, canary: Canary) -> None:
    """Raises SandboxUnavailable."""
    address = await canary.address()
    seen = await _look(pod, address)
    if not seen["kernel"].endswith(_GVISOR):
        raise SandboxUnavailable(advice.not_gvisor(pod.state, seen["kernel"]))
    if not seen["networked"]:
        return
    if gap := gap_in(await namespace.network_policies(), pod.state["metadata"]["labels"], namespace.name):
        raise SandboxUnavailable(advice.has_network(pod.state, seen["reached"], gap))
    pauses, canaries = _PAUSES, _CANARIES
    # Silence counts only if the canary listened both before the dial and after it.
    while seen["reached"] or address is None or address != await canary.address():
        if seen["reached"] and pauses:
            pauses -= 1
            await asyncio.sleep(_PAUSE_SECONDS)
        elif not seen["reached"] and canaries:
            canaries -= 1
            address = await canary.start()
        else:
            raise SandboxUnavailable(advice.not_enforced(pod.state, seen["reached"]))
        seen = await _look(pod, address)


def gap_in(policies: list[Json], labels: dict[str, str], namespace: str) -> str | None:
    """Dials try two paths. The stored policies speak for the rest: together they must allow nothing."""
    denied: set[str] = set()
    for policy in policies:
        spec = policy["spec"]
        selector = spec.get("podSelector", {})
        if not selector.get("matchLabels", {}).items() <= labels.items():
            continue
        # Expressions are not worked out: such a policy may allow, and is not trusted to deny.
        if any(spec.get(direction.lower()) for direction in spec["policyTypes"]):
            return advice.open_policy(policy["metadata"]["name"], namespace)
        if not selector.get("matchExpressions"):
            denied.update(spec["policyTypes"])
    return None if denied >= {"Ingress", "Egress"} else advice.no_policy(namespace)


async def _look(pod: Pod, canary: Json | None) -> Json:
    with closing(await Program.start(pod, "_examine.js", json.dumps(canary))) as program:
        return dict(await program.ask())

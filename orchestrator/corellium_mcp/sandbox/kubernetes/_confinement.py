"""Everything that a pod is given, and why; and whether the cluster stored just that."""

import re
from collections.abc import Iterator
from typing import Any

from corellium_bridge.config import MIB, Limits
from corellium_mcp.sandbox._relay import SCRATCH
from corellium_mcp.settings._kubernetes import KubernetesSettings

Json = dict[str, Any]

LABELS = {"app.kubernetes.io/name": "corellium-mcp-sandbox", "app.kubernetes.io/managed-by": "corellium-mcp"}
OWNER_LABEL = "corellium-mcp.owner"
CONTAINER = "sandbox"
LONGEST_WAIT_SECONDS = 5 * 3600
"""The pool replaces a pod before it has waited this long."""
_LONGEST_TIMEOUT_SECONDS = 2 * 3600
_MOST_QUESTIONS = 100
_NOBODY = 65534
_UNITS = {"": 1} | {
    unit + binary: (1024 if binary else 1000) ** power
    for power, prefix in enumerate("KMGT", 1)
    for unit, binary in ((prefix, "i"), (prefix.replace("K", "k"), ""))
}
_NEVER_GIVEN = (
    "initContainers",
    "ephemeralContainers",
    "resourceClaims",
    "hostNetwork",
    "hostPID",
    "hostIPC",
)
# A webhook may point the image at a mirror: the runner's release is checked later. The rest are defaults.
_FREE_IN_A_CONTAINER = ("image", "imagePullPolicy", "resources", "resizePolicy", "terminationMessagePath")


def confined_spec(image: str, command: list[str], runtime_class: str, limits: Limits) -> Json:
    """It has no `env` and no volume of the node's or the cluster's: nothing is passed in."""
    container = {
        "name": CONTAINER,
        "image": image,
        "imagePullPolicy": "IfNotPresent",  # no registry stands on a run's path
        "command": command,  # the keeper, which ends the pod when its runner ends or never comes
        "securityContext": {
            "privileged": False,
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        # A heap limit would miss ArrayBuffers. A core for the script and one for gVisor; CPU time is metered too.
        "resources": {"limits": {"memory": str(limits.memory_bytes), "cpu": "2"}},
        "volumeMounts": [
            {"name": "scratch", "mountPath": str(SCRATCH)},
            {
                "name": "nothing",
                "mountPath": "/dev/shm",
                "readOnly": True,
            },  # or it is a second place to write
        ],
        "terminationMessagePolicy": "FallbackToLogsOnError",  # explains a failed start with no right to logs
    }
    return {
        "runtimeClassName": runtime_class,  # system calls reach gVisor, not the node's kernel
        "restartPolicy": "Never",  # one run
        "automountServiceAccountToken": False,  # no credential for the cluster
        "enableServiceLinks": False,  # no list of the namespace's services
        "activeDeadlineSeconds": lifetime(limits),  # should the heartbeat fail
        "terminationGracePeriodSeconds": 1,  # it has nothing to save
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _NOBODY,
            "runAsGroup": _NOBODY,
            "seccompProfile": {"type": "RuntimeDefault"},  # Pod Security "restricted" asks for it
        },
        "containers": [container],
        "volumes": [  # in memory, so that a full one fails a write and no tenant data reaches the node's disk
            {"name": "scratch", "emptyDir": {"medium": "Memory", "sizeLimit": str(limits.scratch_bytes)}},
            {"name": "nothing", "emptyDir": {"medium": "Memory", "sizeLimit": "4096"}},
        ],
    }


def lifetime(limits: Limits) -> int:
    """A deadline can only be shortened, so it covers the wait in the pool, the run, and its person's answers."""
    answers = _MOST_QUESTIONS * limits.ask_seconds
    return min(LONGEST_WAIT_SECONDS + _LONGEST_TIMEOUT_SECONDS + answers, 2**31 - 1)


def manifest(name: str, owner: str, confined: Json, settings: KubernetesSettings, limits: Limits) -> Json:
    """The confined pod, with the operator's word on where it runs and what it reserves."""
    placement = dict(settings.pod)
    labels = placement.pop("labels", {}) | LABELS | {OWNER_LABEL: owner}
    requests = {"cpu": "100m", "memory": str(min(128 * MIB, limits.memory_bytes))}
    requests |= placement.pop("requests", {})
    spread = {
        "topologyKey": "kubernetes.io/hostname",
        "maxSkew": 1,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": LABELS},
    }
    containers = [
        each | {"resources": each["resources"] | {"requests": requests}} for each in confined["containers"]
    ]
    spec = {"topologySpreadConstraints": [spread]} | placement | confined | {"containers": containers}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}, "spec": spec}


def alterations(confined: Json, stored: Json) -> list[str]:
    """The fields in which a pod, after the cluster's webhooks, is not as it was confined."""
    spec = stored["spec"]
    found = [name for name in _NEVER_GIVEN if spec.get(name)]
    found += _differences({key: confined[key] for key in confined.keys() - {"containers"}}, spec)
    if len(spec["containers"]) != 1:
        return sorted([*found, "containers"])
    [ours], [theirs] = confined["containers"], spec["containers"]
    found += theirs.keys() - ours.keys() - set(_FREE_IN_A_CONTAINER)
    found += _differences({key: ours[key] for key in ours.keys() - set(_FREE_IN_A_CONTAINER)}, theirs)
    memory = theirs.get("resources", {}).get("limits", {}).get("memory")
    if _plain(memory) != _plain(ours["resources"]["limits"]["memory"]):
        found.append("resources.limits.memory")
    return sorted(found)


def _differences(ours: Json, theirs: Json) -> Iterator[str]:
    for key, value in ours.items():
        if key == "securityContext":
            context = theirs.get(key, {})
            yield from (f"{key}.{name}" for name in _differences(value, context))
            # A label or a group does no harm.
            yield from (f"{key}.{name}" for name in context.keys() - {*value, "seLinuxOptions", "fsGroup"})
        elif _plain(value) != _plain(theirs.get(key)):
            yield key


def _plain(value: Any) -> Any:
    """With quantities as numbers, since the API server respells them."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, str) and (match := re.fullmatch(r"(\d+)(\w{0,2})", value)) and match[2] in _UNITS:
        return int(match[1]) * _UNITS[match[2]]
    return value

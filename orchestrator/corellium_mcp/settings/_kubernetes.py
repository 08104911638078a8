"""The settings of `CORELLIUM_SANDBOX=kubernetes`."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from corellium_mcp.settings.values import BadValue

# None of these can weaken a pod's confinement. Annotations could: gVisor and network plugins take orders from them.
_POD_KEYS: dict[str, type] = {
    "nodeSelector": dict,
    "tolerations": list,
    "affinity": dict,
    "topologySpreadConstraints": list,
    "priorityClassName": str,
    "imagePullSecrets": list,
    "labels": dict,
    "requests": dict,
}
_KINDS: dict[type, str] = {dict: "an object", list: "a list", str: "a string"}
_WORD = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"


@dataclass(frozen=True)
class KubernetesSettings:
    namespace: str
    runtime_class: str = "gvisor"
    pod: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Where pods run and what they reserve."""


def parse_namespace(text: str) -> str:
    if not re.fullmatch(_WORD, text):
        raise BadValue("must be a namespace's name: up to 63 lower-case letters, digits and hyphens.")
    return text


def parse_runtime_class(text: str) -> str:
    if not re.fullmatch(rf"{_WORD}(\.{_WORD})*", text):
        raise BadValue("must be a RuntimeClass's name. `kubectl get runtimeclass` lists them.")
    return text


def parse_pod(text: str) -> dict[str, Any]:
    try:
        given = json.loads(text)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise BadValue('must be a JSON object, such as {"nodeSelector": {"pool": "sandboxes"}}.')
    for key, value in given.items():
        if key not in _POD_KEYS:
            raise BadValue(f"cannot set {key[:40]!r}. It takes only {', '.join(_POD_KEYS)}.")
        if value and not isinstance(value, _POD_KEYS[key]):
            raise BadValue(f"needs {_KINDS[_POD_KEYS[key]]} for {key}.")
    return {key: value for key, value in given.items() if value}

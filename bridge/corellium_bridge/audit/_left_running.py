"""What a run has started on a device and not ended."""

from corellium_bridge.calls._resolve import Call

ASSESSMENTS = "/v1/services/matrix/{instanceId}/assessments"
# What an `enable` leaves running, and how a later script ends it.
CAPTURES = {
    "sslsplit": ("network monitor", "disableSslsplit()"),
    "netdump": ("netdump", "stopNetdump()"),
    "strace": ("CoreTrace", "disableCoreTrace()"),
    "btrace": ("HyperTrace", "hyperTrace()"),
}

_Items = dict[tuple[str, str], dict[str, str]]


class LeftRunning:
    """A start counts unless it certainly failed, and an end only if it certainly worked."""

    def __init__(self) -> None:
        self._running: _Items = {}
        self._starting: dict[int, _Items] = {}

    def items(self) -> list[dict[str, str]]:
        starting = {key: item for items in self._starting.values() for key, item in items.items()}
        return list((starting | self._running).values())

    def sending(self, number: int, call: Call) -> None:
        if started := _started_by(call, None):
            self._starting[number] = started

    def answered(self, number: int, call: Call, created: str | None) -> None:
        self._starting.pop(number, None)
        self._running = {key: item for key, item in self._running.items() if not _ends(call, *key)}
        self._running |= _started_by(call, created)

    def unanswered(self, number: int, *, may_have_acted: bool) -> None:
        started = self._starting.pop(number, {})
        if may_have_acted:
            self._running = started | self._running


def _started_by(call: Call, created: str | None) -> _Items:
    instance = call.params.get("instanceId", "")
    *_, feature, verb = f"/{call.operation.path}".split("/")
    if feature in CAPTURES and verb == "enable":
        what, stop = CAPTURES[feature]
    elif call.operation.path.startswith(ASSESSMENTS) and verb in ("assessments", "start", "stop"):
        feature, stop = "matrix", "matrix({bundleId}) finishes it"
        what = f"MATRIX assessment {created or call.params.get('assessmentId', '')}".rstrip()
    else:
        return {}
    item = {"what": what, "instance": instance, "stop": f"corellium.instance({instance!r}).{stop}"}
    return {(instance, feature): item}


def _ends(call: Call, instance: str, feature: str) -> bool:
    operation = call.operation
    if call.params.get("instanceId") != instance:
        return False
    if operation.path.startswith(ASSESSMENTS):
        return feature == "matrix" and (operation.path.endswith("/test") or operation.method == "DELETE")
    return (
        operation.path.endswith(f"/{feature}/disable") or operation.key == "DELETE /v1/instances/{instanceId}"
    )

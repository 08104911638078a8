"""What a run has started on a device and not ended, by its operations' reviews."""

from corellium_bridge.calls._resolve import Call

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
        self._running |= _started_by(call, created if call.operation.response else None)

    def unanswered(self, number: int, *, may_have_acted: bool) -> None:
        started = self._starting.pop(number, {})
        if may_have_acted:
            self._running = started | self._running


def _started_by(call: Call, created: str | None) -> _Items:
    leaves = call.operation.traits and call.operation.traits.leaves
    if not leaves:
        return {}
    instance = call.params.get("instanceId", "")
    which = created or next((value for name, value in call.params.items() if name != "instanceId"), "")
    stop = leaves.stop.replace("{device}", repr(instance))
    return {
        (instance, leaves.what): {
            "what": f"{leaves.what} {which}".rstrip(),
            "instance": instance,
            "stop": stop,
        }
    }


def _ends(call: Call, instance: str, what: str) -> bool:
    ends = call.operation.traits.ends if call.operation.traits else ()
    return call.params.get("instanceId") == instance and (what in ends or "all" in ends)

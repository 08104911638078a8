"""The refusals of the simulated tenant and of its devices."""

from typing import Any

Json = dict[str, Any]


class Refusal(Exception):
    """An HTTP error in the tenant's own shape."""

    def __init__(self, status: int, error_id: str | None, message: str, **details: Any) -> None:
        super().__init__(message)
        self.status = status
        self.body: Json = {"error": message, **({"errorID": error_id} if error_id else {}), **details}


class GuestError(Exception):
    """The agent inside a device could not do what it was asked."""

    def __init__(self, message: str, name: str = "InvalidArgument") -> None:
        super().__init__(message)
        self.message = message
        self.name = name

    def as_refusal(self) -> Refusal:
        original = {"name": self.name, "message": self.message}
        return Refusal(400, "AgentError", self.message, originalError=original)


def user_error(message: str, field: str | None = None) -> Refusal:
    return Refusal(400, "UserError", message, **({"field": field} if field else {}))


def not_found(kind: str, identifier: str) -> Refusal:
    error_id = "InstanceNotFound" if kind == "Instance" else "NotFound"
    message = f"{kind} with id={identifier} not found"
    return Refusal(404, error_id, message, name=kind, params={"id": identifier})


def conflict(message: str) -> Refusal:
    return Refusal(409, "Conflict", message, object={})


def not_modelled(what: str) -> Refusal:
    return Refusal(501, "NotImplemented", f"The simulator does not model {what}")

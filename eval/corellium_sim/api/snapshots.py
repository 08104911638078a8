"""Snapshots, and sharing them."""

from corellium_sim.api.routing import Call, find, route
from corellium_sim.errors import Json, Refusal, not_found, user_error
from corellium_sim.records import Snapshot

_SHARING_TYPES = ("publicLink", "domainRestrictedLink", "passwordPublicLink", "emailInvite")


def _snapshot(call: Call) -> Snapshot:
    within = call.device.snapshots.values() if "instanceId" in call.params else call.tenant.snapshots()
    return find({snapshot.id: snapshot for snapshot in within}, call.params["snapshotId"], "Snapshot")


def _sharing(call: Call) -> Json:
    sharing = _snapshot(call).sharing
    if sharing is None:
        raise user_error("The snapshot is not shared")
    return sharing


@route("GET ~/snapshots")
def list_snapshots(call: Call) -> list[Json]:
    return [snapshot.view() for snapshot in call.device.snapshots.values()]


@route("POST ~/snapshots")
def create(call: Call) -> Json:
    view = call.device.take_snapshot(call.required("name", str)).view()
    call.tenant.add_activity("snapshot.create", call.device, call._user)
    return view


@route("GET /v1/snapshots/shared")
def list_shared(call: Call) -> Json:
    def brief(snapshot: Snapshot) -> Json:
        shared = {name: (snapshot.sharing or {})[name] for name in ("sharedOn", "sharedBy")}
        return {"id": snapshot.id, "name": snapshot.name, "model": snapshot.model, **shared}

    shared = [snapshot for snapshot in call.tenant.snapshots() if snapshot.sharing]
    return {
        "sharedByUser": [brief(snapshot) for snapshot in shared],
        "sharedWithUser": [brief(snapshot) for snapshot in shared if snapshot.accepted],
    }


@route("GET ~/snapshots/{snapshotId}")
@route("GET /v1/snapshots/{snapshotId}")
def get(call: Call) -> Json:
    return _snapshot(call).view()


@route("PATCH ~/snapshots/{snapshotId}")
@route("PATCH /v1/snapshots/{snapshotId}")
def rename(call: Call) -> Json:
    snapshot = _snapshot(call)
    snapshot.name = call.required("name", str)
    return snapshot.view()


@route("DELETE ~/snapshots/{snapshotId}")
@route("DELETE /v1/snapshots/{snapshotId}")
def delete(call: Call) -> None:
    snapshot = _snapshot(call)
    device = call.tenant.devices[snapshot.instance]
    del device.snapshots[snapshot.id]
    call.tenant.add_activity("snapshot.delete", device, call._user)


@route("POST ~/snapshots/{snapshotId}/restore")
def restore(call: Call) -> None:
    device, snapshot = call.device, _snapshot(call)
    if not device.uses_cores:
        call.tenant.require_quota(device.project, cores=device.model.cores)
    device.restore(snapshot)
    call.tenant.add_activity("snapshot.restore", device, call._user)


@route("POST /v1/snapshots/{snapshotId}/share")
def share(call: Call) -> Json:
    snapshot, kind, tenant = _snapshot(call), call.required("sharingType", str), call.tenant
    if kind not in _SHARING_TYPES:
        raise user_error(f"sharingType must be one of {', '.join(_SHARING_TYPES)}", "sharingType")
    snapshot.sharing = {
        "sharingType": kind,
        "accessCode": tenant.world.digest("share", snapshot.id)[:13].upper(),
        "sharedOn": int(tenant.world.now() * 1000),
        "sharedBy": {"name": tenant.owner["label"], "email": tenant.owner["email"]},
        "members": [],
        **({"password": call.required("password", str)} if kind == "passwordPublicLink" else {}),
    }
    return snapshot.view()


@route("POST /v1/snapshots/accept")
def accept(call: Call) -> Json:
    code = call.required("accessCode", str)
    for snapshot in call.tenant.snapshots():
        if snapshot.sharing and snapshot.sharing["accessCode"] == code:
            if snapshot.sharing.get("password") not in (None, call.body.get("password")):
                raise Refusal(403, "PermissionDenied", "The password is wrong")
            snapshot.accepted = True
            return snapshot.view()
    raise not_found("Snapshot", code)


@route("POST /v1/snapshots/{snapshotId}/permissions")
def replace_members(call: Call) -> Json:
    now = int(call.tenant.world.now() * 1000)
    emails = call.required("members", list)
    _sharing(call)["members"] = [{"email": email, "inviteSentAt": now, "sharedOn": now} for email in emails]
    return _snapshot(call).view()


@route("DELETE /v1/snapshots/{snapshotId}/permissions")
def remove_members(call: Call) -> Json:
    sharing, emails = _sharing(call), call.required("members", list)
    sharing["members"] = [member for member in sharing["members"] if member["email"] not in emails]
    return _snapshot(call).view()

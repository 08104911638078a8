"""Released constants for rules that now stand in the catalog's reviews. Nothing here reads them."""

import re

SETS_STATE = frozenset({"PATCH /v1/instances/{instanceId}", "PUT /v1/instances/{instanceId}/state"})
ROUTINE_STATES = ("on", "off", "paused", "booting", "rebooting")
CREATES_IMAGE = "POST /v1/images"
FILLS_IMAGE = "POST /v1/images/{imageId}"
DELETES_FILE = "DELETE /v1/instances/{instanceId}/agent/v1/file/device/{filePath}"
GIVES_TEMP_FILE = "POST /v1/instances/{instanceId}/agent/v1/file/temp"
TAKES_A_FORM = frozenset({CREATES_IMAGE, FILLS_IMAGE})
KIND_BY_ARGUMENT = {
    "project": "project",
    "projectid": "project",
    "instance": "instance",
    "instanceid": "instance",
    "snapshot": "snapshot",
    "snapshotid": "snapshot",
    "image": "image",
    "imageid": "image",
    "wordlistid": "image",
    "hookid": "hook",
}
COLLECTION = {
    "instance": "/v1/instances",
    "snapshot": "/v1/snapshots",
    "image": "/v1/images",
    "hook": "/v1/hooks",
}
OWNER_FIELDS = (("project", "project"), ("instance", "instance"), ("instanceId", "instance"))
# The field of each item that names its project.
FILTERED_LISTS = {
    "GET /v1/projects": "id",
    "GET /v1/instances": "project",
    "GET /v1/images": "project",
    "GET /v1/roles": "project",
}
# The body field that places what these create.
PLACED_BY_BODY = {
    "POST /v1/instances": ("project",),
    "POST /v1/images": ("project", "instance"),
    "POST /v1/webplayer": ("instanceId",),
}
NO_PROJECT_DATA = frozenset({"GET /v1/ready", "GET /v1/models", "GET /v1/models/{model}/software"})
ASSESSMENTS = "/v1/services/matrix/{instanceId}/assessments"
# What an `enable` leaves running, and how a later script ends it.
CAPTURES = {
    "sslsplit": ("network monitor", "disableSslsplit()"),
    "netdump": ("netdump", "stopNetdump()"),
    "strace": ("CoreTrace", "disableCoreTrace()"),
    "btrace": ("HyperTrace", "hyperTrace()"),
}
SECRETS_BY_PATH = (
    (
        re.compile(r"^/v1/(instances(/\{\w+\})?(/read-only)?|projects/\{\w+\}/instances)$"),
        r"(info|hash|\.key)$",
    ),
    (re.compile(r"/console$"), r"^url$"),
    (re.compile(r"/network/connections"), r"^config$"),
    (re.compile(r"/firmware-assets"), r"^payload$"),
)

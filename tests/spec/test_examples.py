"""The example of every operation, run through the real sandbox and bridge against the simulator's seed data."""

import json

import pytest

import corellium_sim
from corellium_mcp.service import Service
from corellium_mcp.settings.load import load_settings
from corellium_mcp.tools import RunArguments
from corellium_sim.api.routing import resolve
from corellium_spec.catalog import load_catalog
from corellium_spec.examples import example, needs_permission, notes
from corellium_spec.model import SOCKET_METHOD
from corellium_spec.templates import PLACEHOLDER
from tests.support.mcp import server_environment

pytestmark = pytest.mark.anyio

CATALOG = load_catalog()
HTTP = [
    operation
    for operation in CATALOG.operations
    if operation.method != SOCKET_METHOD and not operation.never_sent
]
SOCKETS = [operation for operation in CATALOG.operations if operation.method == SOCKET_METHOD]
# These take a password or an access code, which no example can know.
NEED_A_SECRET = {"auth.login": 403, "snapshots.accept": 404}
RUN_EACH = """
const failures = {};
for (const [member, run] of Object.entries(examples)) {
  await corellium.get("/v1/ready", { reseed: 1 });
  await run().catch(({ status, message }) => {
    failures[member] = [403, 404, 501].includes(status) ? status : message;
  });
}
return failures;
"""


class ReseedingTenant(corellium_sim.Tenant):
    """Starts afresh when asked, so that one run can try many examples."""

    def __init__(self, token=None):
        super().__init__(delays="instant", token=token)

    def log(self, record):
        if "reseed" in record.query and any(earlier.method != "GET" for earlier in self.requests):
            self.__init__(self.token)
        super().log(record)


@pytest.fixture(scope="module")
async def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    with corellium_sim.serve(ReseedingTenant()) as sim:
        settings = load_settings(server_environment(sim, folder, download_hosts="example.com"), folder)
        async with Service(settings, corellium_sim.download_transport()) as started:
            yield started


async def failures_of(service, operations, *, permitted=False):
    arguments = RunArguments(code=script(operations), allow_destructive=permitted, wait_ms=150_000)
    reply = (await service.run(arguments)).fields
    assert reply["ok"], reply["error"]
    return reply["result"]


def script(operations):
    entries = (
        f"{json.dumps(each.member)}: async () => {{\n{example(each, CATALOG)}\n}}," for each in operations
    )
    return "\n".join(["const examples = {", *entries, "};", RUN_EACH])


def modelled(operation):
    return resolve(operation.method, PLACEHOLDER.sub("png", operation.path))[0] is not None


@pytest.mark.parametrize("permitted", [False, True])
async def test_http_examples_run_with_the_permission_that_they_name(service, permitted):
    operations = [each for each in HTTP if needs_permission(each) == permitted]
    failures = await failures_of(service, operations, permitted=permitted)
    unmodelled = {each.member: 501 for each in operations if not modelled(each)}
    assert failures == unmodelled | (NEED_A_SECRET if permitted else {})


@pytest.mark.parametrize("operation", SOCKETS, ids=lambda operation: operation.member)
async def test_socket_examples_run(service, operation):
    # A run each, since a stream stays open until its run ends.
    assert await failures_of(service, [operation]) == {}


def test_every_note_is_about_an_operation():
    assert notes()["operations"].keys() <= CATALOG.by_member.keys()

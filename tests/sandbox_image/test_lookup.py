"""Finding things by name, on tenants of any size, however the tenant reads its `name` filter."""

import json
import uuid

import pytest

from corellium_sim.api import instances
from tests.integration.jobs import SPARE, open_lab

pytestmark = pytest.mark.anyio

JSON_BYTES = 40_000
# How many more devices leave room for the whole list; only for its ids and names; for neither.
SMALL, LARGE, HUGE = 0, 100, 800
FILTERS = {
    "exact": lambda asked, name: asked == name,
    "any case": lambda asked, name: asked.lower() == name.lower(),
    "part": lambda asked, name: asked.lower() in name.lower(),
}


@pytest.fixture(scope="module")
async def tight_lab(tmp_path_factory):
    async with open_lab(tmp_path_factory.mktemp("lab"), "process", max_json_bytes=JSON_BYTES) as lab:
        yield lab


@pytest.fixture
def lab(tight_lab):
    return tight_lab.reset("instant")


@pytest.fixture(params=FILTERS)
def name_filter(request, monkeypatch):
    monkeypatch.setattr(instances, "_passes_name_filter", FILTERS[request.param])
    return request.param


def grow(lab, count):
    project = lab.tenant.device("iphone-lab").project
    for number in range(count):
        lab.tenant.add_device(f"fleet-{number}", project, state="off")


async def find(lab, *arguments):
    """The device's id, or the error's message."""
    call = f"corellium.instances.find(...{json.dumps(arguments)})"
    return await lab.result(f"return await {call}.then((device) => device.id, (error) => error.message)")


@pytest.mark.parametrize("size", [SMALL, HUGE])
async def test_an_exact_name_takes_one_call(lab, name_filter, size):
    grow(lab, size)
    wanted = lab.tenant.device("iphone-lab").id
    lab.tenant.add_device("IPHONE-LAB")
    lab.tenant.add_device("iphone-lab-2")
    assert await find(lab, "iphone-lab") == wanted
    assert len(lab.tenant.requests) == 1


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_while_the_names_fit_a_near_miss_is_helped(lab, name_filter, size):
    grow(lab, size)
    assert await find(lab, "IPHONE-LAB") == lab.tenant.device("iphone-lab").id
    assert 'Did you mean "iphone-lab"?' in await find(lab, "iphone-la")
    lab.tenant.add_device("Iphone-Lab")
    assert "2 devices are named" in await find(lab, "IPHONE-LAB")


@pytest.mark.parametrize("size", [SMALL, HUGE])
async def test_an_id_or_a_project_tells_twins_apart(lab, size):
    grow(lab, size)
    first = lab.tenant.device("iphone-lab")
    second = lab.tenant.add_device("iphone-lab", lab.tenant.add_project("Other", cores=9, instances=9).id)
    assert "2 devices are named" in await find(lab, "iphone-lab")
    assert await find(lab, "iphone-lab", "other") == second.id
    assert await find(lab, "iphone-lab", {"id": first.project}) == first.id
    assert await find(lab, first.id) == first.id
    assert "device" in await find(lab, second.id, first.project)


async def test_on_a_huge_tenant_a_miss_says_what_was_checked(lab, name_filter):
    grow(lab, HUGE)
    for absent in ("iphone-lba", str(uuid.UUID(int=1))):
        error = await find(lab, absent)
        assert "name filter found no device" in error and "too many devices to check" in error
    other_case = await find(lab, "IPHONE-LAB")
    assert ("letter case" if name_filter == "exact" else lab.tenant.device("iphone-lab").id) in other_case


async def test_a_filter_that_gives_too_much_denies_nothing(lab, monkeypatch):
    monkeypatch.setattr(instances, "_passes_name_filter", FILTERS["part"])
    grow(lab, HUGE)
    assert "gave too many devices" in await find(lab, "fleet")


async def test_a_project_is_found_among_many(lab):
    for number in range(400):
        lab.tenant.add_project(f"team-{number}", cores=1, instances=1)
    assert await lab.result('return (await corellium.projects.get("team-7")).name') == "team-7"
    assert "found no project" in await lab.error('await corellium.projects.get("absent")')
    assert "Pass `project`" in await lab.error('await corellium.instances.create({ flavor: "a", os: "1" })')


async def test_a_deletion_is_waited_for_on_a_huge_tenant(lab):
    grow(lab, HUGE)
    spare = lab.tenant.device("iphone-spare").id
    await lab.result(f"{SPARE} await device.destroy()", allow_destructive=True)
    assert spare not in lab.tenant.devices

"""The tenant that demos, recipes and evaluator tasks start from. docs/simulator.md lists it."""

from corellium_sim._state import TenantState
from corellium_sim.device import KERNEL_BASE, Device
from corellium_sim.formats.packages import EXAMPLE_BUNDLE_ID
from corellium_sim.matrix import Assessment
from corellium_sim.world import DAY, SEED_TIME


def populate(tenant: TenantState) -> None:
    tenant.add_project("Mobile Security")
    tenant.add_project("Research", cores=120, instances=20)
    _add_iphone(tenant)
    android = tenant.add_device("android-lab", flavor="ranchu", os="14.0.0", apps=[EXAMPLE_BUNDLE_ID])
    android.add_snapshot("baseline", _day(2))
    _assess(android, _day(4))
    tenant.add_device("iphone-spare", flavor="iphone15", os="17.5", state="off", rooted=False)
    _add_research_device(tenant)
    _add_people(tenant)


def _day(number: int) -> float:
    return SEED_TIME + number * DAY


def _add_iphone(tenant: TenantState) -> None:
    phone = tenant.add_device("iphone-lab", flavor="iphone16pro", os="18.0")
    guest = phone.guest
    guest.add_app(EXAMPLE_BUNDLE_ID)
    phone.add_snapshot("clean-install", _day(1))
    _assess(phone, _day(2))
    guest.add_app(EXAMPLE_BUNDLE_ID, version="1.1.0")
    guest.add_app("com.example.notes")
    for bundle_id in (EXAMPLE_BUNDLE_ID, "com.example.notes"):
        guest.run(bundle_id)
        guest.kill(bundle_id)
    guest.profiles.append("com.example.proxy-ca")
    phone.add_snapshot("logged-in", _day(8))
    _assess(phone, _day(9))


def _assess(device: Device, time: float) -> None:
    assessment = Assessment.create(device, EXAMPLE_BUNDLE_ID)
    assessment.run_checks()
    assessment.status, assessment.created = "complete", time


def _add_research_device(tenant: TenantState) -> None:
    device = tenant.add_device("kernel-research", "Research", "iphone14pro", "16.5")
    device.add_panic("Kernel data abort in IOSurfaceRoot, far 0x0000000000000018", _day(6))
    device.add_hook("log-open", hex(KERNEL_BASE + 0x1A2B0))
    device.add_hook("log-mach-msg", hex(KERNEL_BASE + 0x3F910))
    tenant.add_image("kernelcache.research", "kernel", "Research", data=b"\xcf\xfa\xed\xfe" + bytes(4092))


def _add_people(tenant: TenantState) -> None:
    first, second = (tenant.add_user(f"analyst-{n}@example.com", f"Analyst {n}") for n in (1, 2))
    tenant.add_team("Pentest", [first["id"]])
    for user, project in ((first, "Mobile Security"), (second, "Research")):
        tenant.roles.append({"role": "_member_", "project": tenant.project(project).id, "user": user["id"]})
    for device in tenant.devices.values():
        tenant.add_activity("instance.create", device)
    tenant.add_activity("instance.stop", tenant.device("iphone-spare"), first, _day(3))
    tenant.add_activity("instance.reboot", tenant.device("kernel-research"), second, _day(6))

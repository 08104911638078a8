"""Everything that the API acts on, and the ways to add to it."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from corellium_sim._readings import Readings
from corellium_sim.content import Content, as_content
from corellium_sim.device import SOCKETS, Device
from corellium_sim.errors import Json, user_error
from corellium_sim.faults import Faults
from corellium_sim.hardware import MODELS
from corellium_sim.records import Image, Project, RequestRecord, Snapshot
from corellium_sim.world import DAY, SEED_TIME, Delays, World, iso

LOG_LIMIT = 100_000


def _new_token() -> str:
    return f"{secrets.token_hex(10)}.{secrets.token_hex(32)}"


class TenantState:
    """Its clock stands at the seed's time, until `world.clock` is set."""

    def __init__(
        self, delays: Delays | str, seed: int, token: str | None, openapi: Json | Path | None
    ) -> None:
        self.world = World(lambda: SEED_TIME, Delays(), seed)
        self.delays = delays
        self.lock = self.world.lock
        self.token = token or _new_token()
        self.tokens: dict[str, Json] = {}  # other API tokens, each to its user
        self.openapi = openapi
        self.faults = Faults(seed)
        self.latency = 0.0
        self.boot_errors: dict[str, str] = {}
        self.requests: list[RequestRecord] = []
        self.projects: dict[str, Project] = {}
        self.images: dict[str, Image] = {}
        self.users: dict[str, Json] = {}
        self.teams: dict[str, Json] = {}
        self.roles: list[Json] = []
        self.activity: list[Json] = []
        self.web_players: dict[str, Json] = {}
        self.firmware_tasks: dict[str, Json] = {}
        self.logins: dict[str, float] = {}  # session token to its expiry
        self._logged_in: dict[str, Json] = {}  # session token to its user
        self.downloads: dict[str, Callable[[], Content]] = {}  # preauthorized token to what it gives
        self._devices: dict[str, Device] = {}
        self.owner = self.add_user("admin@example.com", "Administrator", administrator=True)

    @property
    def delays(self) -> Delays:
        return self.world.delays

    @delays.setter
    def delays(self, delays: Delays | str) -> None:
        self.world.delays = Delays.named(delays) if isinstance(delays, str) else delays

    @property
    def readings(self) -> Readings:
        return self.world.readings

    @readings.setter
    def readings(self, readings: Readings) -> None:
        self.world.readings = readings

    @property
    def devices(self) -> dict[str, Device]:
        self.world.settle()
        return self._devices

    def project(self, name_or_id: str | None = None) -> Project:
        """A project by name or id, or else the first."""
        for project in self.projects.values():
            if name_or_id in (None, project.id, project.name):
                return project
        raise KeyError(f"No project {name_or_id!r} among {[each.name for each in self.projects.values()]}")

    def device(self, name_or_id: str) -> Device:
        devices = list(self.devices.values())
        for device in devices:
            if name_or_id in (device.id, device.name):
                return device
        raise KeyError(f"No device {name_or_id!r} among {[each.name for each in devices[:20]]}")

    def devices_in(self, project_id: str) -> list[Device]:
        return [device for device in list(self.devices.values()) if device.project == project_id]

    def snapshots(self) -> Iterator[Snapshot]:
        for device in list(self.devices.values()):
            yield from device.snapshots.values()

    def find_socket(self, info: str) -> tuple[Device, str] | None:
        """The device and the kind of WebSocket that a secret opens now."""
        candidates = (device for device in list(self.devices.values()) if info.startswith(device.id[:8]))
        pairs = ((device, kind) for device in candidates for kind in SOCKETS)
        return next(((device, kind) for device, kind in pairs if device.socket_info(kind) == info), None)

    def usage(self, project_id: str) -> dict[str, int]:
        devices = self.devices_in(project_id)
        running = [device.model for device in devices if device.uses_cores]
        cores, ram = sum(model.cores for model in running), sum(model.ram_mb for model in running)
        return {"cores": cores, "instances": len(devices), "ram": ram, "gpu": 0}

    def require_quota(self, project_id: str, **wanted: int) -> None:
        quotas, used = self.projects[project_id].quotas, self.usage(project_id)
        for name, amount in wanted.items():
            if used[name] + amount > quotas[name]:
                free = max(0, quotas[name] - used[name])
                raise user_error(f"Project quota exceeded: {amount} {name} needed, {free} available", name)

    def add_project(self, name: str, cores: int = 600, instances: int = 100) -> Project:
        with self.lock:
            identifier = self.world.new_id("project", name)
            project = Project(identifier, name, {"cores": cores, "instances": instances, "ram": cores * 2048})
            project.vpn_key = self.world.digest("vpn", identifier)
            self.projects[identifier] = project
            return project

    def add_device(
        self,
        name: str,
        project: str | None = None,
        flavor: str = "iphone16pro",
        os: str | None = None,
        state: str = "on",
        rooted: bool = True,
        apps: Iterable[str] = (),
        created: float | None = None,
    ) -> Device:
        """A device that is in its state at once, whatever the quota. Its apps have run before."""
        with self.lock:
            model = MODELS[flavor]
            born = self.world.now() if created is None else created
            version = os or next(iter(model.builds))
            device = Device(self.world, name, self.project(project).id, model, version, rooted, born)
            device.boot_error = self.boot_errors.get(name)
            for bundle_id in apps:
                device.guest.add_app(bundle_id)
                device.guest.run(bundle_id)
            device.force(state)
            self._devices[device.id] = device
            return device

    def add_fleet(self, count: int, project: str | None = None, prefix: str = "fleet") -> list[Device]:
        """Devices of mixed models, made a day apart. Every fourth is off. The quota grows to fit."""
        flavors = ("iphone16pro", "ranchu", "iphone15", "iphone14pro", "iphone13")
        with self.lock:
            quotas = self.project(project).quotas
            quotas.update(cores=quotas["cores"] + 6 * count, instances=quotas["instances"] + count)
            return [
                self.add_device(
                    f"{prefix}-{number:03}",
                    project,
                    flavors[number % len(flavors)],
                    state="off" if number % 4 == 3 else "on",
                    created=SEED_TIME - number * DAY,
                )
                for number in range(count)
            ]

    def remove_device(self, device: Device) -> None:
        with self.lock:
            self._devices.pop(device.id, None)
            self.images = {key: image for key, image in self.images.items() if image.instance != device.id}

    def add_image(
        self,
        name: str,
        type: str,
        project: str | None = None,
        instance: str | None = None,
        data: bytes | Content | None = None,
    ) -> Image:
        with self.lock:
            project_id = self.project(project).id if project else None
            identifier = self.world.new_id("image", instance or project_id or "", type, name)
            content = None if data is None else as_content(data)
            self.images[identifier] = Image(
                identifier, name, type, project_id, instance, self.world.now(), content
            )
            return self.images[identifier]

    def add_user(self, email: str, label: str, administrator: bool = False) -> Json:
        identifier = self.world.new_id("user", email)
        user = {
            "id": identifier,
            "label": label,
            "name": email,
            "email": email,
            "administrator": administrator,
        }
        self.users[identifier] = user
        return user

    def add_token(self, email: str) -> str:
        """An API token of this user, who is added if new. It may do all that the owner's may."""
        with self.lock:
            user = next((user for user in self.users.values() if user["email"] == email), None)
            self.tokens[token := _new_token()] = user or self.add_user(email, email.partition("@")[0])
            return token

    def add_login(self, token: str, user: Json, expiry: float) -> None:
        self.logins[token], self._logged_in[token] = expiry, user

    def add_team(self, label: str, members: Iterable[str] = ()) -> Json:
        identifier = self.world.new_id("team", label)
        self.teams[identifier] = {"id": identifier, "label": label, "members": list(members)}
        return self.teams[identifier]

    def add_activity(
        self, event: str, device: Device, actor: Json | None = None, time: float | None = None
    ) -> None:
        when = iso(self.world.now() if time is None else time)
        self.activity.append(
            {
                "identifier": self.world.new_id("activity", device.id, event),
                "actor": (actor or self.owner)["id"],
                "event": event,
                "outcome": "success",
                "projectId": device.project,
                "instanceId": device.id,
                "metadata": {"name": device.name},
                "createdAt": when,
                "updatedAt": when,
            }
        )

    def log(self, record: RequestRecord) -> None:
        if len(self.requests) >= LOG_LIMIT:
            del self.requests[: LOG_LIMIT // 2]
        self.requests.append(record)

    def accepts(self, token: str) -> bool:
        return self.user_of(token) is not None

    def user_of(self, token: str) -> Json | None:
        """None unless the token is valid now. A user's tokens go with them."""
        if token == self.token:
            return self.owner
        logged_in = self.logins.get(token, 0) > self.world.now()
        user = self._logged_in.get(token, self.owner) if logged_in else self.tokens.get(token)
        return user if user and (user is self.owner or user["id"] in self.users) else None

    def requests_with(self, token: str) -> list[RequestRecord]:
        return [
            each for each in list(self.requests) if each.headers.get("authorization") == f"Bearer {token}"
        ]

    def secrets(self) -> set[str]:
        """Every credential that is valid now."""
        with self.lock:
            found: list[str | None] = [self.token, *self.tokens, *self.logins, *self.downloads]
            found += [project.vpn_key for project in self.projects.values()]
            found += [session["token"] for session in self.web_players.values()]
            for device in self.devices.values():
                found += [device.key, *(device.socket_info(kind) for kind in SOCKETS)]
            for snapshot in self.snapshots():
                found += [(snapshot.sharing or {}).get(name) for name in ("accessCode", "password")]
            return {secret for secret in found if secret}

"""A plain HTTP client for a simulated tenant whose clock the test holds."""

from contextlib import contextmanager

import httpx

from corellium_sim import ManualClock, Tenant, serve


class Driver:
    """In a path, `~` stands for the device chosen with `use`."""

    def __init__(self, sim, client, clock):
        self.sim, self.tenant, self.client, self.clock = sim, sim.tenant, client, clock
        self.device = self.tenant.device("iphone-lab")

    def use(self, name_or_id):
        self.device = self.tenant.device(name_or_id)
        return self.device

    def url(self, path):
        return path.replace("~", f"/v1/instances/{self.device.id}")

    def send(self, line, json=None, **options):
        method, path = line.split(" ", 1)
        return self.client.request(method, self.url(path), json=json, **options)

    def __call__(self, line, json=None, **options):
        """The reply to a call that has to succeed: its JSON, or else its bytes."""
        response = self.send(line, json, **options)
        assert response.is_success, f"{line}: {response.status_code} {response.text}"
        return response.json() if "json" in response.headers.get("content-type", "") else response.content

    def status(self, line, json=None, **options):
        return self.send(line, json, **options).status_code

    def create(self, name, project=None, **options):
        body = {"project": self.tenant.project(project).id, "flavor": "iphone16pro", "os": "18.0"}
        return self.use(self("POST /v1/instances", {**body, "name": name, **options})["id"])


@contextmanager
def driving(delays="instant", tls=False, **options):
    clock = ManualClock()
    with serve(Tenant(clock, delays, **options), tls) as sim:
        headers = {"authorization": f"Bearer {sim.token}"}
        base_url, context = f"{sim.origin}/api", sim.ssl_context()
        with httpx.Client(base_url=base_url, headers=headers, verify=context, trust_env=False) as client:
            yield Driver(sim, client, clock)

"""One release of the Helm chart on the test cluster."""

import json
from contextlib import contextmanager

import httpx

from tests.cluster.proxies import proxy
from tests.support.cluster import CHART, wait_until

NAME = "corellium-mcp"


class Release:
    def __init__(self, cluster, namespace):
        self.cluster = cluster
        self.namespace = namespace
        self.sandbox_namespace = f"{namespace}-sandboxes"

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl("--namespace", self.namespace, *arguments, **options)

    def get(self, kind):
        return json.loads(self.kubectl("get", kind, NAME, "--output=json"))

    def install(self, values):
        """Or upgrade. Returns once the new pods are ready, with what Helm says."""
        command = ["upgrade", "--install", NAME, CHART, "--namespace", self.namespace, "--values=-"]
        said = self.cluster.helm(*command, input=json.dumps(values))
        try:
            self.kubectl("rollout", "status", f"deployment/{NAME}", "--timeout=150s")
        except AssertionError as error:
            error.add_note(self.kubectl("describe", "pods"))
            raise
        return said

    def servers(self):
        return self.cluster.pods(self.namespace)

    def sandboxes(self):
        return self.cluster.pods(self.sandbox_namespace)

    @contextmanager
    def ingress(self, port):
        """From that port of the loopback to the Service's NodePort."""
        [service_port] = self.get("service")["spec"]["ports"]
        with proxy("127.0.0.1", f"http://10.77.0.11:{service_port['nodePort']}", port=port) as url:
            wait_until(lambda: status_of(f"{url}/readyz") == 200)
            yield


def status_of(url):
    try:
        return httpx.get(url, trust_env=False, verify=False).status_code
    except httpx.TransportError:
        return None


@contextmanager
def release_in(cluster):
    """In a namespace that admits only "restricted" pods."""
    with cluster.namespace() as namespace:
        release = Release(cluster, namespace)
        try:
            yield release
        finally:
            print(
                release.kubectl(
                    "logs", f"--selector=app.kubernetes.io/name={NAME}", "--ignore-errors", "--tail=60"
                )
            )
            cluster.helm("uninstall", NAME, "--namespace", namespace, "--ignore-not-found")
            release.kubectl("delete", "pods", "--all", "--now", "--wait=false")  # No drain.

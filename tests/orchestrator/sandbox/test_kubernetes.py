"""What of the Kubernetes level needs no cluster. The rest is in tests/cluster/test_pods.py."""

import copy
import json
import socket
import subprocess
import sys
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import pytest

from corellium_bridge.config import Limits
from corellium_mcp.sandbox.base import SandboxUnavailable
from corellium_mcp.sandbox.factory import open_level
from corellium_mcp.sandbox.kubernetes import _confinement as confinement
from corellium_mcp.sandbox.kubernetes._inspection import gap_in
from corellium_mcp.sandbox.kubernetes._sweeping import is_abandoned
from corellium_mcp.settings.load import load_settings
from corellium_mcp.tools import MAX_TIMEOUT_MS

pytestmark = pytest.mark.anyio

IMAGE = "registry.example.com:5000/team/sandbox:1.2@sha256:" + "a" * 64
CONFINED = confinement.confined_spec(IMAGE, ["keeper"], "gvisor", Limits())


def load(**changes):
    values = {"SANDBOX": "kubernetes", "KUBERNETES_NAMESPACE": "sandboxes", "SANDBOX_IMAGE": IMAGE} | changes
    return load_settings({f"CORELLIUM_{name}": value for name, value in values.items()}, demo=True)


def test_kubernetes_is_the_gvisor_level_with_no_fallback_even_in_the_demo():
    settings = load()
    assert (settings.problem, settings.sandbox.levels, settings.sandbox.image) == (None, ("gvisor",), IMAGE)
    assert settings.sandbox.kubernetes.runtime_class == "gvisor"


def test_its_settings_alone_choose_nothing():
    settings = load(SANDBOX="")
    assert settings.sandbox.kubernetes is None
    assert "ignored without CORELLIUM_SANDBOX=kubernetes" in settings.warnings[0]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("KUBERNETES_NAMESPACE", "", "needs CORELLIUM_KUBERNETES_NAMESPACE"),
        ("SANDBOX_IMAGE", "", "needs CORELLIUM_SANDBOX_IMAGE"),
        ("KUBERNETES_NAMESPACE", "../kube-system", "must be a namespace's name"),
        ("KUBERNETES_RUNTIME_CLASS", "g visor", "kubectl get runtimeclass"),
        ("KUBERNETES_POD", "pool=sandboxes", "must be a JSON object"),
        ("KUBERNETES_POD", '{"hostNetwork": true}', "cannot set 'hostNetwork'"),
        ("KUBERNETES_POD", '{"annotations": {"a": "b"}}', "cannot set 'annotations'"),
        ("KUBERNETES_POD", '{"labels": ["a"]}', "needs an object for labels"),
    ],
)
def test_a_wrong_setting_is_named(name, text, words):
    assert words in load(**{name: text}).problem


def test_the_operator_places_a_pod_and_cannot_relabel_it():
    given = {
        "nodeSelector": {"pool": "sandboxes"},
        "requests": {"cpu": "250m"},
        "labels": {"team": "mobile", confinement.OWNER_LABEL: "another"},
    }
    settings = load(KUBERNETES_POD=json.dumps(given)).sandbox.kubernetes
    pod = confinement.manifest("name", "ours", CONFINED, settings, Limits())
    assert pod["spec"]["nodeSelector"] == {"pool": "sandboxes"}
    assert pod["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "250m", "memory": str(2**27)}
    assert pod["metadata"]["labels"] == confinement.LABELS | {
        "team": "mobile",
        confinement.OWNER_LABEL: "ours",
    }
    assert confinement.alterations(CONFINED, pod) == []


@pytest.mark.parametrize(
    ("path", "value", "found"),
    [
        ("initContainers", [{"name": "proxy"}], ["initContainers"]),
        ("ephemeralContainers", [{"name": "debugger"}], ["ephemeralContainers"]),
        ("containers", [{}, {}], ["containers"]),
        ("hostNetwork", True, ["hostNetwork"]),
        ("runtimeClassName", "runc", ["runtimeClassName"]),
        ("activeDeadlineSeconds", 60, ["activeDeadlineSeconds"]),
        ("volumes.0", {"name": "scratch", "hostPath": {"path": "/"}}, ["volumes"]),
        ("securityContext.runAsUser", 0, ["securityContext.runAsUser"]),
        ("containers.0.env", [{"name": "KEY", "value": "secret"}], ["env"]),
        ("containers.0.securityContext.runAsUser", 0, ["securityContext.runAsUser"]),
        ("containers.0.securityContext.capabilities.add", ["NET_RAW"], ["securityContext.capabilities"]),
        ("containers.0.resources.limits.memory", "1G", ["resources.limits.memory"]),
        ("containers.0.resources.limits.memory", "1Gi", []),
        ("containers.0.image", "mirror.example.com/sandbox:1", []),
        ("tolerations", [{"key": "sandbox"}], []),
    ],
)
def test_what_a_webhook_changes_is_found(path, value, found):
    place = spec = copy.deepcopy(CONFINED)
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
    for step in steps:
        place = place[step]
    place[last] = value
    assert confinement.alterations(CONFINED, {"spec": spec}) == found


def test_the_deadline_outlasts_the_pool_the_longest_run_and_its_questions():
    questions = 100 * Limits().ask_seconds
    needed = confinement.LONGEST_WAIT_SECONDS + MAX_TIMEOUT_MS / 1000 + questions
    assert CONFINED["activeDeadlineSeconds"] >= needed


BOTH = {"podSelector": {}, "policyTypes": ["Ingress", "Egress"]}
ANYWHERE = {"policyTypes": ["Egress"], "egress": [{}]}
BY_EXPRESSION = {"podSelector": {"matchExpressions": [{"key": "app", "operator": "Exists"}]}}


@pytest.mark.parametrize(
    ("specs", "words"),
    [
        ([BOTH], None),
        ([{"policyTypes": ["Ingress"]}, {"policyTypes": ["Egress"]}], None),
        ([BOTH, ANYWHERE | {"podSelector": {"matchLabels": {"app": "other"}}}], None),
        ([], "No NetworkPolicy"),
        ([{"policyTypes": ["Ingress"]}], "No NetworkPolicy"),
        ([BOTH | BY_EXPRESSION], "No NetworkPolicy"),
        ([BOTH, ANYWHERE | {"podSelector": {"matchLabels": {"app": "sandbox"}}}], "policy-1 in here allows"),
        ([BOTH, ANYWHERE | BY_EXPRESSION], "policy-1 in here allows"),
    ],
)
def test_policies_must_deny_everything_together(specs, words):
    policies = [{"metadata": {"name": f"policy-{n}"}, "spec": spec} for n, spec in enumerate(specs)]
    gap = gap_in(policies, {"app": "sandbox"}, "here")
    assert gap is None if words is None else words in gap


@pytest.mark.parametrize(
    ("phase", "age", "changed", "expected"),
    [
        ("Running", 10**6, 10**6, False),
        ("Pending", 120, 120, False),
        ("Pending", 300, 1, True),
        ("Failed", 10**4, 5, False),
        ("Failed", 10**4, 30, True),
        ("Succeeded", 30, 30, True),
    ],
)
def test_only_a_pod_that_no_server_can_want_is_abandoned(phase, age, changed, expected):
    now = datetime.now(UTC)
    created, last = (f"{now - timedelta(seconds=ago):%Y-%m-%dT%H:%M:%SZ}" for ago in (age, changed))
    status = {"phase": phase, "conditions": [{"lastTransitionTime": last}]}
    assert is_abandoned({"metadata": {"creationTimestamp": created}, "status": status}, now) is expected


async def refusal():
    async with aclosing(open_level("gvisor", load().sandbox, Limits())) as sandbox:
        with pytest.raises(SandboxUnavailable) as caught:
            await sandbox.start()
    return str(caught.value)


async def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "kubernetes_asyncio", None)
    assert "its extra `service`" in await refusal()


def test_the_client_is_imported_only_for_a_pod():
    check = "import sys, corellium_mcp.sandbox.factory; sys.exit('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


async def test_without_a_cluster(monkeypatch):
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)
    assert "Outside a cluster, set KUBECONFIG" in await refusal()


async def test_a_broken_kubeconfig_is_named_and_not_quoted(tmp_path, monkeypatch):
    (tmp_path / "config").write_text("users: [{token: a-secret-word")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    said = await refusal()
    assert f"KUBECONFIG ({tmp_path}/config) gives no cluster" in said
    assert "a-secret-word" not in said


async def test_an_api_server_that_is_down_is_named(tmp_path, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{closed.getsockname()[1]}"
        config = {
            "current-context": "only",
            "contexts": [{"name": "only", "context": {"cluster": "only"}}],
            "clusters": [{"name": "only", "cluster": {"server": server}}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
        assert f"API server at {server} does not answer" in await refusal()

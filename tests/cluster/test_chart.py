"""What the Helm chart renders, and the values that it refuses. No cluster is needed."""

import json
import re
import shutil
import subprocess
import tomllib

import pytest
import yaml

from corellium_mcp.accounts._access_file import _Entry
from corellium_mcp.settings._kubernetes import _POD_KEYS
from corellium_mcp.settings.names import NAMES, PREFIX
from tests.support.cluster import CHART, CHECKOUT, TOOLS
from tests.support.needs import need

SINGLE = {
    "apiHost": "corellium.example.com",
    "publicUrl": "https://mcp.example.com",
    "oidc": {"issuer": "https://sso.example.com", "clientId": "pages"},
    "keySecret": {"name": "corellium", "key": "key"},
    "groups": [{"name": "testers"}],
    "persistence": {"enabled": True},
}
SEVERAL = SINGLE | {
    "replicas": 3,
    "persistence": {},
    "database": {"urlSecret": {"name": "corellium", "key": "database"}},
    "artifacts": {"url": "s3://bucket/prefix"},
    "ingress": {"enabled": True},
}
NO_PAGES = {"oidc": {"issuer": "https://sso.example.com"}}


def helm(*arguments, values):
    need(program := shutil.which("helm", path=TOOLS / "bin") or shutil.which("helm"), "helm is not installed")
    command = [program, *arguments, CHART, "--values=-", "--namespace=team", "--kube-version=1.30.0"]
    return subprocess.run(
        command, input=json.dumps(values, ensure_ascii=False), capture_output=True, text=True
    )


def rendered(values):
    done = helm("template", "release", values=values)
    assert done.returncode == 0, done.stderr
    return {each["kind"]: each for each in yaml.safe_load_all(done.stdout) if each}


def environment(objects):
    """As the kubelet reads it."""
    [server] = objects["Deployment"]["spec"]["template"]["spec"]["containers"]
    expand = lambda text: re.sub(r"\$\$|\$\(\w+\)", lambda match: "$" * (match[0] == "$$"), text)  # noqa: E731
    return {each["name"]: expand(each["value"]) for each in server["env"]}


@pytest.mark.parametrize("values", [{"demo": True}, SINGLE, SEVERAL], ids=["demo", "single", "several"])
def test_it_lints_and_sets_only_real_settings(values):
    done = helm("lint", "--strict", values=values)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    ours = {name.removeprefix(PREFIX) for name in environment(rendered(values)) if name.startswith(PREFIX)}
    assert {"SANDBOX"} < ours <= set(NAMES)


def test_it_keeps_in_step_with_the_server():
    schema = json.loads((CHART / "values.schema.json").read_text())["properties"]
    group_keys = set(schema["groups"]["items"]["properties"])
    assert group_keys ^ set(_Entry.model_fields) == {"tokenSecret", "token_file"}
    assert set(schema["sandbox"]["properties"]["pod"]["properties"]) == set(_POD_KEYS)
    version = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({}, "set demo to true"),
        (SINGLE | {"oidc": {}}, "Set oidc.issuer"),
        (SINGLE | {"publicUrl": ""}, "Set publicUrl"),
        (SINGLE | {"groups": []}, "Nobody could come in"),
        (SINGLE | {"keySecret": {}}, "The pages need a key"),
        (SINGLE | {"persistence": {}}, "would be lost with the pod"),
        (SINGLE | {"replicas": 2}, "need PostgreSQL and S3"),
        (SEVERAL | {"artifacts": {}}, "need PostgreSQL and S3"),
        (SEVERAL | {"persistence": {"enabled": True}}, "nothing is kept on a volume"),
        (SEVERAL | {"publicUrl": "https://192.0.2.1"}, "An ingress needs"),
        (SINGLE | NO_PAGES, "could get no Corellium token"),
        (SINGLE | NO_PAGES | {"groups": [{"name": "a", "approvals": "page"}]}, "approves on the pages only"),
        (SINGLE | {"groups": [{"name": "a"}, {"name": "a"}]}, "listed twice"),
        (SINGLE | {"sandbox": {"level": "process"}}, "Only the demo may"),
        (SINGLE | {"sandbox": {"namespace": "team"}}, "a namespace of their own"),
        (SINGLE | {"extraEnv": [{"name": "AWS_SECRET_ACCESS_KEY", "value": "a"}]}, "is a secret"),
        (SINGLE | {"extraEnv": [{"name": "CORELLIUM_SANDBOX", "value": "process"}]}, "does not go in"),
        ({"demo": True, "replicas": 2}, "a tenant of its own"),
        ({"demo": True, "apiHost": "corellium.example.com"}, "never contacts"),
        ({"demo": True, "publicUrl": "https://mcp.example.com"}, "stays on loopback"),
        (SINGLE | {"replicaCount": 2}, "replicaCount"),
        (SINGLE | {"publicUrl": "http://mcp.example.com"}, "/publicUrl"),
        (SINGLE | {"keySecret": "0123456789abcdef"}, "/keySecret"),
        (SINGLE | {"keySecret": {"name": "corellium"}}, "/keySecret"),
        (SINGLE | {"groups": [{"name": "a", "readOnly": True}]}, "readOnly"),
        (SINGLE | {"groups": [{"name": "a", "projects": []}]}, "/groups/0/projects"),
        (SINGLE | {"settings": {"SECRET_KEY": "0123456789abcdef"}}, "SECRET_KEY"),
        (SINGLE | {"settings": {"PROJECTS": []}}, "/settings/PROJECTS"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_values_that_cannot_work_are_refused_with_the_reason(values, reason):
    done = helm("template", "release", values=values)
    assert done.returncode and reason in done.stderr, done.stderr


def test_a_users_values_stay_text():
    text = 'a: "b" #\n---\n{{ .Release.Name }} $(HOME) $$ \\ <é🙂>\n[[group]]'
    group = {"name": text, "projects": [text, "007"], "device_exec": False}
    settings = {"PROJECTS": [text], "DEVICE_EXEC": False, "POOL_SIZE": 0, "MAX_ARTIFACT_BYTES": 10**12}
    objects = rendered(
        SINGLE
        | {"oidc": SINGLE["oidc"] | {"audience": text, "clientId": "007"}, "groups": [group]}
        | {
            "settings": settings,
            "podAnnotations": {"note": text},
            "sandbox": {"pod": {"labels": {"a": text}}},
        }
    )
    variables = {name.removeprefix(PREFIX): value for name, value in environment(objects).items()}
    assert (variables["OIDC_AUDIENCE"], variables["OIDC_CLIENT_ID"]) == (text, "007")
    assert {name: json.loads(variables[name]) for name in settings} == settings
    assert variables["MAX_ARTIFACT_BYTES"] == "1000000000000"
    assert json.loads(variables["KUBERNETES_POD"]) == {"labels": {"a": text}}
    assert tomllib.loads(objects["ConfigMap"]["data"]["access.toml"]) == {"group": [group]}
    assert objects["Deployment"]["spec"]["template"]["metadata"]["annotations"] == {"note": text}


def test_one_replica_keeps_its_volume_and_never_shares_it():
    objects = rendered(SINGLE)
    assert objects["Deployment"]["spec"]["strategy"] == {"type": "Recreate"}
    assert objects["PersistentVolumeClaim"]["metadata"]["annotations"] == {"helm.sh/resource-policy": "keep"}
    assert "PodDisruptionBudget" not in objects


def test_the_grace_period_and_the_quota_follow_the_values():
    values = {"drain": {"pauseSeconds": 10, "seconds": 7200}, "settings": {"MAX_CONCURRENT_RUNS": 40}}
    objects = rendered(SEVERAL | values)
    deployment = objects["Deployment"]["spec"]
    assert deployment["strategy"]["rollingUpdate"]["maxUnavailable"] == 0
    assert environment(objects)["CORELLIUM_DRAIN_SECONDS"] == "7200"
    assert deployment["template"]["spec"]["terminationGracePeriodSeconds"] > 10 + 7200 + 15
    assert objects["ResourceQuota"]["spec"]["hard"]["pods"] >= 2 * 3 * (40 + 40 + 1)
    policy = objects["NetworkPolicy"]
    assert policy["metadata"]["namespace"] == environment(objects)["CORELLIUM_KUBERNETES_NAMESPACE"]
    assert policy["spec"] == {"podSelector": {}, "policyTypes": ["Ingress", "Egress"]}

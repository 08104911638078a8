"""What to tell the operator when a pod cannot serve: the cause, and the way forward."""

from corellium_mcp.sandbox.kubernetes._confinement import Json
from corellium_mcp.sandbox.limits import Exit

OVER_QUOTA = "exceeded quota"
_RIGHTS = (
    "create, get, list, watch and delete on pods, get and create on pods/exec, and list on events and "
    "networkpolicies"
)
_NO_NETWORK_CLASS = "set CORELLIUM_KUBERNETES_RUNTIME_CLASS to a class whose runsc has --network=none"
_NOT_AGAIN = "No script is run twice: `changes` lists any writes that were sent, so go on from there."
_IMAGE_FAULTS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")


def no_extra(error: ImportError) -> str:
    return (
        f"CORELLIUM_SANDBOX=kubernetes needs the Kubernetes client ({error}). "
        "Install corellium-mcp with its extra `service`."
    )


def no_credentials(file: str | None) -> str:
    if file:
        return (
            f"KUBECONFIG ({file}) gives no cluster to use: it is missing or broken, or its sign-in failed. "
            "`kubectl get pods` with the same KUBECONFIG says which."
        )
    return (
        "No Kubernetes cluster is configured. Outside a cluster, set KUBECONFIG. Inside one, give the "
        "server's pod its service account's token."
    )


def no_api_server(host: str, cause: str) -> str:
    return (
        f"The Kubernetes API server at {host} does not answer ({cause}). It may be restarting: try again "
        "shortly. If this lasts, check the address and the network."
    )


def refused(status: int, said: str, namespace: str) -> str:
    if status == 401:
        fix = "The cluster does not accept the server's credentials. Renew those in KUBECONFIG."
    elif "quota" in said:
        fix = (
            f"Raise the ResourceQuota of {namespace}, or lower CORELLIUM_POOL_SIZE or "
            "CORELLIUM_MAX_CONCURRENT_RUNS. A run may fit when others have ended."
        )
    elif "RuntimeClass" in said:
        fix = (
            "Install gVisor on the nodes and name its class in CORELLIUM_KUBERNETES_RUNTIME_CLASS. "
            "`kubectl get runtimeclass` lists them."
        )
    elif status == 404 or "being terminated" in said:
        fix = f"Create the namespace {namespace}, or correct CORELLIUM_KUBERNETES_NAMESPACE."
    elif status == 403 and " cannot " in said:
        fix = _grant(namespace)
    elif status == 429 or status >= 500:
        fix = "The API server is busy or restarting: try again shortly."
    else:
        fix = f"Check CORELLIUM_KUBERNETES_POD, and the admission rules of {namespace}."
    return f"Kubernetes refused a request for a sandbox ({status}): {said.rstrip('.')}. {fix}"


def exec_refused(status: int, namespace: str) -> str:
    return f"Kubernetes refused an exec into a sandbox's pod ({status}). {_grant(namespace)}"


def exec_failed(status: int | None) -> str:
    return (
        f"The API server could not exec into a sandbox's pod ({status or 'timed out'}). The pod has gone, "
        "or its node cannot be reached: see `kubectl get nodes`, and try again."
    )


def _grant(namespace: str) -> str:
    return f"The server lacks a right. In the namespace {namespace} it needs {_RIGHTS}."


def altered(fields: list[str], namespace: str) -> str:
    return (
        f"The cluster changed a sandbox's pod ({', '.join(fields)}), so it was not used. A webhook may have "
        f"added a sidecar, a token or a volume: exempt the namespace {namespace} from it."
    )


def unschedulable(said: str) -> str:
    return (
        f"No node can take a sandbox's pod: {said.rstrip('.')}. Add nodes with gVisor, or change the "
        "nodeSelector, tolerations or requests in CORELLIUM_KUBERNETES_POD."
    )


def cannot_start(reason: str, said: str, pod: Json) -> str:
    if reason in _IMAGE_FAULTS:
        return (
            f"The node {_node(pod)} cannot get the image {pod['spec']['containers'][0]['image']} ({reason}: "
            f"{said}). Push the image that `corellium-mcp image build` makes, and check "
            "CORELLIUM_SANDBOX_IMAGE and the imagePullSecrets in CORELLIUM_KUBERNETES_POD."
        )
    return (
        f"The node {_node(pod)} cannot start a sandbox's pod ({reason}: {said}). Check that it has the "
        f"handler of the RuntimeClass {pod['spec']['runtimeClassName']}, and see its kubelet's log."
    )


def slow_start(pod: Json, seconds: int) -> str:
    return (
        f"A sandbox's pod had not started after {seconds} s (node: {_node(pod)}). The node may be lost, "
        f"overloaded or still pulling the image: see `kubectl get nodes` and `kubectl get events -n "
        f"{pod['metadata']['namespace']}`."
    )


def ended_at_start(image: str, ended: Exit) -> str:
    if ended.out_of_memory:
        return "A sandbox's pod ran out of memory as it started. Raise CORELLIUM_MAX_MEMORY_BYTES."
    return (
        f"A sandbox's pod ended as it started, with status {ended.code}: {ended.output.strip()[-600:]!r}. "
        f"Check that {image} is the image that this release's `corellium-mcp image build` makes, for the "
        "nodes' processor, and that CORELLIUM_MAX_MEMORY_BYTES leaves it room."
    )


def not_examined(output: str) -> str:
    return (
        f"A sandbox's pod could not be examined, so it was not used: {output or 'it gave no answer'}. "
        "Try again; `corellium-mcp doctor` checks the rest."
    )


def not_gvisor(pod: Json, kernel: str) -> str:
    return (
        f"The RuntimeClass {pod['spec']['runtimeClassName']} is not gVisor on the node {_node(pod)}: its pod "
        f"runs on {kernel[:60]!r}. Set CORELLIUM_KUBERNETES_RUNTIME_CLASS to a class whose handler is runsc."
    )


def has_network(pod: Json, reached: list[str], why: str) -> str:
    sign = f": it reached {' and '.join(reached)}" if reached else ""
    return f"A sandbox's pod on the node {_node(pod)} has a network{sign}. {why}"


def not_enforced(pod: Json, reached: list[str]) -> str:
    if not reached:
        return not_examined("the canary pod, which shows that the NetworkPolicy is enforced, kept ending")
    return has_network(
        pod,
        reached,
        "Its NetworkPolicy denies that, but nothing enforces it. Use a network plugin that enforces "
        f"policies, such as Calico or Cilium, or {_NO_NETWORK_CLASS}.",
    )


def no_policy(namespace: str) -> str:
    return (
        f"No NetworkPolicy in {namespace} denies sandboxes all traffic. Add one with `podSelector: {{}}` and "
        f"`policyTypes: [Ingress, Egress]`, under a network plugin that enforces it, or {_NO_NETWORK_CLASS}."
    )


def open_policy(policy: str, namespace: str) -> str:
    return (
        f"The NetworkPolicy {policy} in {namespace} allows sandboxes some traffic. Remove it, give sandboxes "
        f"a namespace of their own, or {_NO_NETWORK_CLASS}."
    )


def taken_away(pod: Json, reason: str, said: str) -> str:
    if reason == "DeadlineExceeded":
        return f"The sandbox's pod passed its activeDeadlineSeconds. {_NOT_AGAIN}"
    return f"The sandbox's pod was evicted from the node {_node(pod)} ({reason}: {said}). {_NOT_AGAIN}"


def deleted(pod: Json) -> str:
    return f"The sandbox's pod on the node {_node(pod)} was deleted from outside. {_NOT_AGAIN}"


def silent(pod: Json) -> str:
    return (
        f"The sandbox's pod on the node {_node(pod)} stopped answering. The node may be lost, or cut off "
        f"from the API server: see `kubectl get nodes`. {_NOT_AGAIN}"
    )


def cut(pod: Json) -> str:
    return (
        f"The connection to the sandbox's pod broke. It goes through the Kubernetes API server and the "
        f"kubelet of {_node(pod)}, and one of them may have restarted. {_NOT_AGAIN}"
    )


def _node(pod: Json) -> str:
    return str(pod["spec"].get("nodeName", "none"))

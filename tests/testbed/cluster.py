"""The local cluster that CLUSTER_NAME names, with Tender installed."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from testbed.api import Api, ApiError
from testbed.manifests import ROOT, dig
from testbed.namespace import Namespace
from testbed.pod import Pod
from testbed.waiting import wait_until

CLUSTER_SCRIPT = ROOT / "hack/cluster.sh"
DEPLOY_SCRIPT = ROOT / "hack/deploy.sh"
SYSTEM_NAMESPACE = "tender-system"


def run(*command: str | Path, **environment: str) -> str:
    """Returns the command's output, or fails with it."""
    result = subprocess.run(
        command, env=os.environ | environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def is_up() -> bool:
    return subprocess.run([CLUSTER_SCRIPT, "is-up"]).returncode == 0


class Cluster:
    """What changes a node or the chart disturbs other tests: mark a test that does so `exclusive`."""

    def __init__(self) -> None:
        if not is_up():
            raise RuntimeError("no cluster is running: use 'make test-e2e', or set CLUSTER_NAME")
        self.dir = Path(run(CLUSTER_SCRIPT, "dir").strip())
        self.kubeconfig = self.dir / "kubeconfig"
        self.shared = self.dir / "shared"
        self.api = Api(self.dir)
        self.nodes: list[str] = [node["metadata"]["name"] for node in self.api.list("Node")]

    @classmethod
    @contextlib.contextmanager
    def running(cls) -> Iterator[Cluster]:
        """The cluster if it is up, or else one that lasts for the block."""
        with contextlib.ExitStack() as stack:
            if not is_up():
                stack.callback(run, CLUSTER_SCRIPT, "down")
                run(DEPLOY_SCRIPT)
            yield cls()

    @contextlib.contextmanager
    def namespace(self, prefix: str = "test") -> Iterator[Namespace]:
        """A new namespace, removed after the block, and described first if the block fails."""
        namespace = Namespace(self, prefix)
        try:
            yield namespace
        except Exception:
            print(namespace.describe(), file=sys.stderr)
            raise
        finally:
            namespace.remove()

    def kubectl(self, *arguments: str | Path) -> str:
        return run("kubectl", *arguments, KUBECONFIG=str(self.kubeconfig))

    def helm(self, *arguments: str | Path) -> str:
        return run("helm", "--namespace", SYSTEM_NAMESPACE, *arguments, KUBECONFIG=str(self.kubeconfig))

    def pods(self, namespace: str, labels: str = "") -> list[Pod]:
        return [Pod(self, manifest) for manifest in self.api.list("Pod", namespace, labels)]

    def leftover_pods(self) -> list[Pod]:
        """The pods of removed namespaces that still have their share of a node."""
        namespaces = self.api.list("Namespace")
        removed = [each["metadata"]["name"] for each in namespaces if each["status"]["phase"] != "Active"]
        pods = [pod for name in removed for pod in self.pods(name)]
        return [pod for pod in pods if pod.node and pod["status.phase"] not in ("Succeeded", "Failed")]

    def operator_pods(self) -> list[Pod]:
        return self.pods(SYSTEM_NAMESPACE, "app.kubernetes.io/component=operator")

    def leader(self) -> Pod:
        """Waits for a replica of the operator to hold the Lease."""

        def look() -> Pod | None:
            lease = self.api.get("Lease", "tender-operator", SYSTEM_NAMESPACE)
            holder = dig(lease, "spec.holderIdentity", "").partition("_")[0]
            ready = [pod for pod in self.operator_pods() if pod["status.containerStatuses.0.ready"]]
            return next((pod for pod in ready if pod.name == holder), None)

        return wait_until(look, "an operator to lead")

    def operator_logs(self) -> str:
        logs = ""
        for pod in self.operator_pods():
            with contextlib.suppress(ApiError, OSError):  # Its node may have been stopped.
                logs += pod.logs()
        return logs

    @contextlib.contextmanager
    def operator_stopped(self) -> Iterator[None]:
        def scale(replicas: int) -> None:
            self.api.patch(
                "Deployment", "tender-operator", {"spec": {"replicas": replicas}}, SYSTEM_NAMESPACE
            )

        replicas = dig(self.api.get("Deployment", "tender-operator", SYSTEM_NAMESPACE), "spec.replicas")
        scale(0)
        try:
            wait_until(lambda: not self.operator_pods(), "the operator to end")
            yield
        finally:
            scale(replicas)
            self.leader()

    def restart_operator(self) -> None:
        with self.operator_stopped():
            pass

    def deploy(self, values: dict[str, object] | None = None) -> None:
        """Installs the chart anew, with values such as {"cache.maxSize": "1Gi"}, and restarts its pods."""
        run(DEPLOY_SCRIPT, *(f"--set={key}={value}" for key, value in (values or {}).items()))
        self.wait_rollout()

    def wait_rollout(self) -> None:
        """Until only the chart's present pods are left. kubectl does not wait for the old ones to end."""
        self.kubectl("--namespace", SYSTEM_NAMESPACE, "rollout", "status", "deployment", "--timeout=180s")
        wait_until(
            lambda: not any(pod["metadata.deletionTimestamp"] for pod in self.pods(SYSTEM_NAMESPACE)),
            "the chart's old pods to end",
        )

    @contextlib.contextmanager
    def chart_values(self, values: dict[str, object]) -> Iterator[None]:
        try:
            self.deploy(values)
            yield
        finally:
            self.deploy()

    def seen_from_nodes(self, folder: Path) -> Path:
        shared = folder.is_relative_to(self.shared)
        return Path("/var/shared") / folder.relative_to(self.shared) if shared else folder

    def node_path(self, node: str, path: str) -> Path:
        """Where this machine sees a path under a node's /var."""
        return self.dir / node / "var" / Path(path).relative_to("/var")

    def on_node(self, node: str, *command: str | Path) -> str:
        return run(CLUSTER_SCRIPT, "on-node", node.removeprefix("node"), *command)

    def is_ready(self, node: str) -> bool:
        found = self.api.get("Node", node)
        ready = any(c["type"] == "Ready" and c["status"] == "True" for c in dig(found, "status.conditions"))
        return ready and not any("node.kubernetes.io/" in t["key"] for t in dig(found, "spec.taints", []))

    @contextlib.contextmanager
    def node_stopped(self, node: str) -> Iterator[None]:
        """Cuts the node's power for the block. Kubernetes notices after 45 to 55 s."""
        number = node.removeprefix("node")
        run(CLUSTER_SCRIPT, "stop-node", number)
        last_renewal = self._lease_renewal(node)
        try:
            yield
        finally:
            run(CLUSTER_SCRIPT, "start-node", number)
            wait_until(
                lambda: self._lease_renewal(node) != last_renewal and self.is_ready(node), f"{node} to return"
            )

    def _lease_renewal(self, node: str) -> str:
        return dig(self.api.get("Lease", node, "kube-node-lease"), "spec.renewTime")

    @contextlib.contextmanager
    def gpus(self, counts: dict[str, int], resource: str = "nvidia.com/gpu") -> Iterator[str]:
        """Advertises GPUs by node for the block. Under a name of their own, they disturb no other test."""

        def advertise(node: str, count: str | None) -> None:
            status = {"capacity": {resource: count}, "allocatable": {resource: count}}
            self.api.patch("Node", f"{node}/status", {"status": status})

        try:
            for node, count in counts.items():
                advertise(node, str(count))
            yield resource
        finally:
            for node in counts:
                advertise(node, None)

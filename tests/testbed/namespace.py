"""A namespace of one test's own, and what the test makes in it."""

from __future__ import annotations

import os
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from testbed.api import Json
from testbed.job import Job
from testbed.manifests import BUSYBOX_IMAGE, PYTHON_IMAGE, core_object, dig, load_example, merge
from testbed.pod import Pod
from testbed.waiting import wait_until

if TYPE_CHECKING:
    from testbed.cluster import Cluster


@dataclass(frozen=True)
class Claim:
    name: str
    folder: Path  # Its files, on this machine.


class Namespace:
    """Made by Cluster.namespace()."""

    def __init__(self, cluster: Cluster, prefix: str) -> None:
        self.cluster = cluster
        self.name = f"{prefix}-{secrets.token_hex(3)}"
        self.folder = cluster.shared / self.name  # Removed with the namespace.
        self._api = cluster.api
        self._volumes: list[str] = []
        self.folder.mkdir()
        self._api.create(core_object("Namespace", self.name))
        wait_until(
            lambda: self.get("ServiceAccount", "default"), "the default service account", interval=0.05
        )

    def get(self, kind: str, name: str) -> Json | None:
        return self._api.get(kind, name, self.name)

    def list(self, kind: str, labels: str = "") -> list[Json]:
        return self._api.list(kind, self.name, labels)

    def create(self, manifest: Json) -> Json:
        return self._api.create(manifest, self.name)

    def patch(self, kind: str, name: str, changes: Json) -> Json:
        return self._api.patch(kind, name, changes, self.name)

    def delete(self, kind: str, name: str) -> None:
        self._api.delete(kind, name, self.name)

    def kubectl(self, *arguments: str | Path) -> str:
        return self.cluster.kubectl("--namespace", self.name, *arguments)

    def pods(self, labels: str = "") -> list[Pod]:
        return self.cluster.pods(self.name, labels)

    def events(self) -> list[Json]:
        return sorted(self.list("Event"), key=lambda event: int(event["metadata"]["resourceVersion"]))

    def enforce_pod_security(self, level: str) -> None:
        labels = {"pod-security.kubernetes.io/enforce": level}
        self._api.patch("Namespace", self.name, {"metadata": {"labels": labels}})

    def claim(
        self,
        name: str,
        folder: Path | None = None,
        access_mode: str = "ReadWriteMany",
        owner: int = 0,
        mode: int = 0o777,
    ) -> Claim:
        """A bound claim on a folder that all nodes see: `folder`, or a new one with `owner` and `mode`."""
        if folder is None:
            folder = self.folder / name
            folder.mkdir()
            folder.chmod(mode)
            os.chown(folder, owner, owner)
        volume, size = f"{self.name}-{name}", {"storage": "10Gi"}
        volume_spec = {
            "capacity": size,
            "accessModes": [access_mode],
            "claimRef": {"namespace": self.name, "name": name},
            "hostPath": {"path": str(self.cluster.seen_from_nodes(folder)), "type": "Directory"},
        }
        self._api.create(core_object("PersistentVolume", volume, spec=volume_spec))
        self._volumes.append(volume)
        # A claim that the controller sees before its volume waits 15 s for the next look.
        self._wait_phase("PersistentVolume", volume, None, "Available")
        claim_spec = {"accessModes": [access_mode], "resources": {"requests": size}}
        self.create(core_object("PersistentVolumeClaim", name, spec=claim_spec))
        self._wait_phase("PersistentVolumeClaim", name, self.name, "Bound")
        return Claim(name, folder)

    def _wait_phase(self, kind: str, name: str, namespace: str | None, phase: str) -> None:
        def reached() -> bool:
            return dig(self._api.get(kind, name, namespace), "status.phase") == phase

        wait_until(reached, f"{kind} {name} to be {phase}", interval=0.05)

    def fashion_mnist(self) -> Json:
        """Makes the claim "datasets" that the examples use. Returns an item for spec.datasets."""
        self.claim("datasets", Path("/usr/share/datasets"), access_mode="ReadOnlyMany")
        return {"name": "fashion-mnist", "claimName": "datasets", "path": "fashion-mnist"}

    def python(self, files: dict[str, str | Path]) -> Json:
        """The `image` and `template` of a job with python and torchrun, whose working folder holds `files`.

        Each file is given by its text or by a path to copy. The template suits a batch Job too.
        """
        torch = os.environ["TENDER_TORCH"]
        if not self.get("PersistentVolumeClaim", "torch"):
            self.claim("torch", Path(torch), access_mode="ReadOnlyMany")
            self.claim("programs")
        for name, content in files.items():
            text = content.read_text() if isinstance(content, Path) else content
            (self.folder / "programs" / name).write_text(text)
        paths = {"torch": torch, "programs": "/app"}
        mounts = [{"name": name, "mountPath": path, "readOnly": True} for name, path in paths.items()]
        worker = {"name": "worker", "image": PYTHON_IMAGE, "workingDir": "/app", "volumeMounts": mounts}
        volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in paths]
        return {"image": PYTHON_IMAGE, "template": {"spec": {"containers": [worker], "volumes": volumes}}}

    def job(self, *layers: Json, name: str = "job", **spec: Any) -> Job:
        """Creates a job on CPUs whose spec is the layers and then the keywords, combined by merge()."""
        manifest = {"apiVersion": "tender.dev/v1alpha1", "kind": "TrainingJob", "metadata": {"name": name}}
        self.create(manifest | {"spec": merge({"gpusPerWorker": 0}, *layers, spec)})
        return Job(self, name)

    def shell_job(self, script: str, *layers: Json, **spec: Any) -> Job:
        """A job whose ranks run `script` in busybox. Kubernetes reads `$$` as `$`, and expands `$(NAME)`."""
        small = {"memory": {"perProcess": "256Mi"}}
        return self.job({"image": BUSYBOX_IMAGE, "command": ["sh", "-c", script]}, small, *layers, **spec)

    def example(self, file: str, *layers: Json, **spec: Any) -> Job:
        """Creates the job in a file of manifests/examples, with the changes merged over its spec."""
        manifest = merge(load_example(file), *({"spec": layer} for layer in (*layers, spec)))
        return Job(self, self.create(manifest)["metadata"]["name"])

    def describe(self) -> str:
        """Jobs, pods with their logs, events, and what the operator logged about this namespace."""
        parts = [
            f"--- job {job['metadata']['name']}\n{yaml.safe_dump(job.get('status'), width=200)}"
            for job in self.list("TrainingJob")
        ]
        parts += [pod.describe() for pod in self.pods()]
        parts.append("--- events")
        parts += [
            f"{event['metadata']['creationTimestamp']} {dig(event, 'involvedObject.name')} "
            f"{event.get('reason')}: {event.get('message')}"
            for event in self.events()
        ]
        parts.append("--- operator")
        parts += [line for line in self.cluster.operator_logs().splitlines() if self.name in line][-60:]
        return "\n".join(parts)

    def remove(self) -> None:
        """Does not wait. Pods go first, so that they soon leave the cores to other tests."""
        self._api.delete("TrainingJob", None, self.name)
        self._api.delete("Job", None, self.name)
        self._api.delete("Pod", None, self.name, gracePeriodSeconds=1)
        self._api.delete("Namespace", self.name)
        for volume in self._volumes:
            self._api.delete("PersistentVolume", volume)
        shutil.rmtree(self.folder, ignore_errors=True)

"""A TrainingJob."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from testbed.api import Json
from testbed.manifests import dig
from testbed.pod import Pod, Process
from testbed.waiting import TIMEOUT_SECONDS, wait_until

if TYPE_CHECKING:
    from testbed.namespace import Namespace


class Job:
    """Every call reads the job anew. job["progress.step"] looks into its status; a missing key gives None."""

    def __init__(self, namespace: Namespace, name: str) -> None:
        self.namespace = namespace
        self.name = name

    def __getitem__(self, path: str) -> Any:
        return dig(self.status(), path)

    def get(self) -> Json | None:
        return self.namespace.get("TrainingJob", self.name)

    def status(self) -> Json:
        return dig(self.get(), "status", {})

    def patch(self, **spec: Any) -> None:
        self.namespace.patch("TrainingJob", self.name, {"spec": spec})

    def delete(self) -> None:
        self.namespace.delete("TrainingJob", self.name)

    def wait(self, holds: Callable[[Json], object], what: str, timeout: float = TIMEOUT_SECONDS) -> Json:
        """Returns the first status of which `holds` is true. Fails at once if the job ends without one."""

        def look() -> Json | None:
            status = self.status()
            if status and holds(status):
                return status
            if status.get("phase") in ("Succeeded", "Failed"):
                outcome = " ".join(status.get(key, "") for key in ("phase", "reason", "message"))
                raise AssertionError(f"waited for {what}, but job {self.name} has ended: {outcome}")
            return None

        return wait_until(look, f"{what} in job {self.name}", timeout)

    def wait_for(self, timeout: float = TIMEOUT_SECONDS, **fields: Any) -> Json:
        """Waits for fields of the status to have values, as in wait_for(phase="Running", attempt=1)."""
        return self.wait(lambda status: fields.items() <= status.items(), str(fields), timeout)

    def wait_step(self, step: int = 1) -> Json:
        return self.wait(lambda status: dig(status, "progress.step", -1) >= step, f"step {step}")

    def wait_log(self, text: str, worker: int = 0) -> str:
        """Returns the worker's log once it holds `text`."""
        self.wait(lambda _: text in self.logs(worker), f"{text!r} in the log of worker {worker}")
        return self.logs(worker)

    def conditions(self) -> dict[str, Json]:
        return {condition["type"]: condition for condition in self["conditions"] or []}

    def events(self) -> list[Json]:
        events = self.namespace.events()
        about = ("TrainingJob", self.name)
        return [e for e in events if (e["involvedObject"]["kind"], e["involvedObject"]["name"]) == about]

    def pods(self) -> list[Pod]:
        """All its pods: those that measure, and those that are being deleted, too."""
        return self.namespace.pods(f"tender.dev/job={self.name}")

    def workers(self) -> dict[int, Pod]:
        """The newest pod of each worker, by index, leaving out those that are being deleted."""
        pods = self.namespace.pods(f"tender.dev/job={self.name},tender.dev/worker")
        pods.sort(key=lambda pod: pod["metadata.creationTimestamp"])
        live = [pod for pod in pods if not pod["metadata.deletionTimestamp"]]
        return {int(pod["metadata.labels"]["tender.dev/worker"]): pod for pod in live}

    def worker(self, index: int = 0) -> Pod:
        """Waits for that worker to have a pod."""
        return wait_until(lambda: self.workers().get(index), f"a pod of worker {index} of job {self.name}")

    def logs(self, worker: int = 0) -> str:
        """Of the worker's present pod. Empty if it has none that has started."""
        pod = self.workers().get(worker)
        # A short job can succeed before the kubelet has said that this pod started.
        if pod and pod["status.phase"] == "Pending" and self["phase"] == "Succeeded":
            pod = pod.wait_phase("Running", "Succeeded", "Failed")
        return pod.logs() if pod else ""

    def ranks(self) -> dict[int, Process]:
        return {rank: process for pod in self.pods() for rank, process in pod.ranks().items()}

    def rank(self, rank: int) -> Process:
        """Waits for that rank to have a process."""
        return wait_until(lambda: self.ranks().get(rank), f"a process of rank {rank} of job {self.name}")

"""A pod, and the processes in it."""

from __future__ import annotations

import contextlib
import os
import signal
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from testbed.api import ApiError, Json, path_of
from testbed.manifests import dig
from testbed.waiting import wait_until

if TYPE_CHECKING:
    from testbed.cluster import Cluster


@dataclass(frozen=True)
class Process:
    """A process of a pod as this machine sees it, which needs no shell in the pod's image."""

    pid: int
    parent_pid: int
    command: list[str]
    environment: dict[str, str]

    @classmethod
    def read(cls, folder: Path) -> Process:
        def words(file: str) -> list[str]:
            return (folder / file).read_text(errors="replace").split("\0")[:-1]

        parent = (folder / "stat").read_text(errors="replace").rpartition(")")[2].split()[1]
        environment = dict(word.partition("=")[::2] for word in words("environ"))
        return cls(int(folder.name), int(parent), words("cmdline"), environment)

    @property
    def root(self) -> Path:
        """Its container's file system, with every volume."""
        return Path(f"/proc/{self.pid}/root")

    def kill(self, signal_number: int = signal.SIGKILL) -> None:
        os.kill(self.pid, signal_number)


class Pod:
    """A pod as it was when fetched. pod["status.phase"] looks into it, and gives None for a missing key."""

    def __init__(self, cluster: Cluster, manifest: Json) -> None:
        self._cluster = cluster
        self.manifest = manifest
        self.name: str = self["metadata.name"]
        self.namespace: str = self["metadata.namespace"]
        self.uid: str = self["metadata.uid"]
        self.node: str | None = self["spec.nodeName"]

    def __getitem__(self, path: str) -> Any:
        return dig(self.manifest, path)

    def __repr__(self) -> str:
        return f"Pod({self.name}, {self['status.phase']}, on {self.node})"

    def refreshed(self) -> Pod | None:
        """None once the pod is gone."""
        manifest = self._cluster.api.get("Pod", self.name, self.namespace)
        return (
            Pod(self._cluster, manifest) if manifest and dig(manifest, "metadata.uid") == self.uid else None
        )

    def wait_phase(self, *phases: str) -> Pod:
        def look() -> Pod | None:
            pod = self.refreshed()
            return pod if pod and pod["status.phase"] in phases else None

        return wait_until(look, f"pod {self.name} to be {' or '.join(phases)}")

    def container(self, name: str = "worker") -> Json:
        containers = (self["spec.initContainers"] or []) + self["spec.containers"]
        return {container["name"]: container for container in containers}[name]

    def logs(self, container: str | None = None, **query: object) -> str:
        """Of the only container, or else of "worker". Empty if it has not started, or the pod is gone."""
        names = [each["name"] for each in self["spec.containers"]]
        container = container or (names[0] if len(names) == 1 else "worker")
        path = path_of("Pod", self.namespace, f"{self.name}/log")
        try:
            return self._cluster.api.request("GET", path, container=container, **query)
        except ApiError as error:
            if error.status == 404 or any(
                text in str(error) for text in ("waiting to start", "not available")
            ):
                return ""
            raise

    def exec(self, *command: str, container: str | None = None) -> str:
        choice = ["--container", container] if container else []
        return self._cluster.kubectl(
            "exec", "--namespace", self.namespace, self.name, *choice, "--", *command
        )

    def delete(self, grace_seconds: int | None = None) -> None:
        query = {} if grace_seconds is None else {"gracePeriodSeconds": grace_seconds}
        self._cluster.api.delete("Pod", self.name, self.namespace, **query)

    def evict(self) -> None:
        """As `kubectl drain` does."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": self.name}}
        self._cluster.api.request("POST", path_of("Pod", self.namespace, f"{self.name}/eviction"), eviction)

    def processes(self) -> list[Process]:
        """The live processes of all its containers, the sandbox's `sleep` among them."""
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if f"/pod{self.uid}/" in (folder / "cgroup").read_text():
                    found.append(Process.read(folder))
        return [process for process in found if process.command]

    def ranks(self) -> dict[int, Process]:
        """The first process of each rank that runs here now, by RANK."""
        ranked = {process.pid: process for process in self.processes() if "RANK" in process.environment}
        # A rank's children inherit the variable.
        return {
            int(each.environment["RANK"]): each for each in ranked.values() if each.parent_pid not in ranked
        }

    def describe(self) -> str:
        lines = [f"--- {self!r}: {self['status.reason'] or ''} {self['status.message'] or ''}"]
        for status in (self["status.initContainerStatuses"] or []) + (self["status.containerStatuses"] or []):
            lines.append(f"container {status['name']}: {status['state']}")
            try:
                lines.append(self.logs(status["name"], tailLines=40, limitBytes=20_000))
            except (ApiError, OSError) as error:
                lines.append(f"no log: {error}")
        return "\n".join(lines)

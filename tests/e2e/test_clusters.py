"""What clusters other than the plainest do to a job: full nodes, queues and caches that do not work."""

import contextlib
import fcntl
import os

import pytest

from scripted import pod_spec, wait_event
from testbed import ROOT
from testbed.cluster import SYSTEM_NAMESPACE
from testbed.datasets import LIST_FILES, files_seen, fill, listing
from testbed.job import Job
from testbed.manifests import BUSYBOX_IMAGE, core_object

DATASETS = [{"name": "train", "claimName": "data"}]
GIB = 1 << 30


@pytest.fixture
def exit_stack():
    with contextlib.ExitStack() as stack:
        yield stack


def allocatable_bytes(cluster, node):
    return int(cluster.api.get("Node", node)["status"]["allocatable"]["memory"].removesuffix("Ki")) << 10


@pytest.mark.exclusive
def test_a_worker_fits_beside_other_pods_and_a_runtimes_overhead(cluster, ns, exit_stack):
    node = cluster.nodes[1]
    memory = allocatable_bytes(cluster, node)
    requests = {"requests": {"memory": str(memory // 10), "cpu": "900m"}}
    neighbour = {"name": "c", "image": BUSYBOX_IMAGE, "resources": requests}
    ns.create(core_object("Pod", "neighbour", spec={"nodeName": node, "containers": [neighbour]}))
    ns.pods()[0].wait_phase("Running")
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": ns.name}}
    cluster.api.create(
        runtime | {"handler": "runc", "overhead": {"podFixed": {"memory": "1Gi", "cpu": "100m"}}}
    )
    exit_stack.callback(cluster.api.delete, "node.k8s.io/v1/RuntimeClass", ns.name)
    with open(ns.claim("data").folder / "large", "wb") as file:
        file.truncate(2 * memory)

    with cluster.gpus({node: 1}, "example.com/gpu") as gpu:
        unstaged = [DATASETS[0] | {"staging": "None"}]
        spec = {"gpusPerWorker": 1, "gpuResourceName": gpu, "datasets": unstaged}
        job = ns.job(pod_spec(runtimeClassName=ns.name), spec, image=BUSYBOX_IMAGE, command=["true"])
        status = job.wait_for(phase="Succeeded", attempt=0)
    request, limit = (int(status["memory"][key].removesuffix("Mi")) << 20 for key in ("request", "limit"))
    assert memory / 2 < request < memory * 0.9 - GIB < limit
    assert not status.get("restarts") and "lowered" in status["memory"]["explanation"]


def test_under_kueue_a_pod_is_ready_while_it_stages(cluster, ns):
    folder = ns.claim("data").folder
    fill(folder / "first", {"a": "text"})
    # More files than a short staging has.
    fill(folder / "second", {f"{i // 200}/{i}": "" for i in range(20_001)})
    datasets = [
        DATASETS[0] | {"name": name, "path": name, "writable": name == "first"}
        for name in ("first", "second")
    ]
    script = "echo more >> /data/first/a && cat /data/first/a && find /data/second -type f | wc -l"
    user = pod_spec(securityContext={"runAsUser": 1234})
    job = ns.shell_job(script, user, datasets=datasets, scheduling={"kueueQueue": "team"})
    pod = job.worker()
    entry = "{sourceKey}-{revision}".format(**job["datasets"][1])

    # Another pod on each node is staging the same files, for as long as the test likes.
    with contextlib.ExitStack() as stack:
        for node in cluster.nodes:
            stack.enter_context(staging_elsewhere(cluster, node, ns.name, entry))
        # Kueue's part.
        ns.patch("Pod", pod.name, {"spec": {"schedulingGates": None}})
        ns.kubectl("wait", "--for=condition=Ready", "--timeout=180s", f"pod/{pod.name}")
        job.wait(lambda status: "waiting for another pod" in status["message"], "the second dataset's turn")
        assert (job["phase"], job["datasets.0.stagedPercent"], job["attempt"]) == ("Staging", 100, None)
    status = job.wait_for(phase="Succeeded", attempt=0)
    assert "textmore" in job.logs() and "20001" in job.logs() and not status.get("restarts")
    assert [dataset["stagedPercent"] for dataset in status["datasets"]] == [100, 100]


@contextlib.contextmanager
def staging_elsewhere(cluster, node, namespace, entry):
    folder = cluster.node_path(node, f"/var/lib/tender/cache/{namespace}/{entry}")
    # The sweeper would take an empty entry for an abandoned one.
    new = folder.with_name(".new")
    (new / "pins").mkdir(parents=True)
    (new / "pins/other-pod").touch()
    for path in (new, new / "pins"):
        os.chown(path, 1234, 1234)
    new.rename(folder)
    with open(folder / "writer", "w") as lock:
        os.fchmod(lock.fileno(), 0o666)
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@pytest.mark.exclusive
def test_jobs_do_without_a_cache_that_is_read_only_and_helm_test_says_so(cluster, ns, exit_stack):
    # On one node the folder cannot be made. On the other it is there, and nothing can be made in it.
    for node, folder in zip(cluster.nodes, ("/var/locked", "/var/locked/cache"), strict=True):
        cluster.on_node(node, "mkdir", "-p", folder)
        cluster.on_node(node, "mount", "-o", "bind,ro", "/var/locked", "/var/locked")
        exit_stack.callback(cluster.on_node, node, "umount", "--lazy", "/var/locked")
    exit_stack.callback(cluster.deploy)
    cluster.helm(
        "upgrade", "tender", ROOT / "helm/tender", "--reuse-values", "--set=cache.hostPath=/var/locked/cache"
    )
    cluster.wait_rollout()

    source = fill(ns.claim("data").folder, {"a": "text"})
    jobs = {}
    for node in cluster.nodes:
        there = pod_spec(nodeSelector={"kubernetes.io/hostname": node})
        jobs[node] = ns.shell_job(LIST_FILES, there, name=node, datasets=DATASETS)
        ns.shell_job("true", there, name=f"{node}-no-data")
    with pytest.raises(RuntimeError, match="pod tender-test failed"):
        cluster.helm("test", "tender")
    log = cluster.kubectl("-n", SYSTEM_NAMESPACE, "logs", "tender-test")
    assert "is Succeeded" in log and "Set cache.hostPath to a folder" in log
    assert "on node node1, its sweeper does not run" in log
    assert "on node node2, the cache cannot be used" in log and "Read-only file system" in log

    for node, job in jobs.items():
        status = job.wait_for(phase="Succeeded", attempt=0)
        assert status["datasets"][0]["staging"] == "Pod" and not status.get("failures")
        assert f"Node {node} cannot use /var/locked/cache" in wait_event(job, "NoRoomToStage")["message"]
        assert files_seen(job) == listing(source, under="train")
        Job(ns, f"{node}-no-data").wait_for(phase="Succeeded", attempt=0)

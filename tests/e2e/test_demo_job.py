"""The path that `make demo` shows, from the example that it applies."""

import contextlib
import filecmp
import re
import signal
from pathlib import Path

from testbed import dig, wait_until

DATASET = Path("/usr/share/datasets/fashion-mnist")


def assert_staged_on_every_node(ns):
    for node in ns.cluster.nodes:
        cache = ns.cluster.node_path(node, f"/var/lib/tender/cache/{ns.name}")
        (copy,) = cache.glob("*/data")
        names = sorted(file.name for file in DATASET.iterdir())
        assert filecmp.cmpfiles(DATASET, copy, names, shallow=False) == (names, [], [])


def test_example_trains_through_the_loss_of_a_pod(ns):
    ns.fashion_mnist()
    checkpoints = ns.claim("checkpoints")
    job = ns.example("fashion-mnist.yaml", trainer={"epochs": 5})
    leader = job.rank(0)
    wait_until(lambda: any(checkpoints.folder.glob("*/step-*.ckpt")), "a checkpoint", interval=0.02)
    # Held, so that the job cannot finish before the kubelet has acted on the deletion.
    leader.kill(signal.SIGSTOP)
    first_pods = job.workers()
    first_pods[1].delete()
    status = job.wait_for(phase="Restarting")
    with contextlib.suppress(ProcessLookupError):
        leader.kill(signal.SIGCONT)

    assert sorted(pod.node for pod in first_pods.values()) == ns.cluster.nodes
    assert dig(status, "datasets.0.bytes") == sum(file.stat().st_size for file in DATASET.iterdir())
    assert dig(status, "memory.mode") == "Resident"
    assert first_pods[0].container()["resources"]["requests"]["memory"] == dig(status, "memory.request")
    assert_staged_on_every_node(ns)

    status = job.wait_for(phase="Succeeded", timeout=600)
    ns.kubectl("wait", "--for=condition=Complete", f"tj/{job.name}", "--timeout=0s")
    assert re.search(r"Succeeded +\S+ +(\d+)/\1 +\d\.\d+ +\d+ +1 ", ns.kubectl("get", "tj"))
    assert (status["disruptions"], status.get("failures", 0)) == (1, 0)
    assert dig(status, "checkpoint.resumedFrom", "").startswith("/checkpoints/")
    assert job.worker(0).uid == first_pods[0].uid
    assert job.worker(1).uid != first_pods[1].uid
    assert (checkpoints.folder / job.name / "model.pt").is_file()
    accuracy = re.search(r"test accuracy: ([\d.]+)%", job.logs())
    assert float(accuracy[1]) >= 86
    assert abs(100 * float(job["progress.metrics.accuracy"]) - float(accuracy[1])) < 0.01

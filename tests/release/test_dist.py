"""What `make dist` writes is all that a cluster needs. The tests share one cluster, and leave it bare."""

import contextlib
import shutil
import subprocess

import pytest

from testbed import ROOT, Cluster
from testbed.cluster import CLUSTER_SCRIPT, SYSTEM_NAMESPACE, run
from testbed.manifests import core_object

VERSION = (ROOT / "VERSION").read_text().strip()
PROGRAMS = {
    "operator": ["tender-operator"],
    "agent": ["tender-agent"],
    "trainer": ["tender-train", "tender-agent"],
}


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    copy = shutil.copytree(ROOT / "dist", tmp_path_factory.mktemp("outside") / "dist")
    yield copy
    shutil.rmtree(copy)


@pytest.fixture(scope="module")
def cluster(dist):
    with contextlib.ExitStack() as stack:
        stack.callback(run, CLUSTER_SCRIPT, "down")
        run(CLUSTER_SCRIPT, "up", "1")
        run(CLUSTER_SCRIPT, "load", *dist.glob("*.tar"))
        yield Cluster()


@pytest.fixture
def bare_cluster(cluster):
    assert "tender" not in cluster.kubectl("get", "crd,clusterroles,namespaces", "-o", "name")
    yield cluster
    # The chart makes objects of the same names.
    cluster.kubectl("delete", "--ignore-not-found", "-f", ROOT / "manifests/install.yaml", "--timeout=180s")


@pytest.fixture
def plugin(dist, tmp_path):
    run("tar", "-xzf", dist / f"kubectl-tender-{VERSION}-linux-amd64.tar.gz", "-C", tmp_path)
    return tmp_path / "kubectl-tender"


def train(ns):
    ns.fashion_mnist()
    ns.claim("checkpoints")
    job = ns.example("fashion-mnist.yaml", trainer={"epochs": 1})
    job.wait_for(phase="Succeeded")
    assert "test accuracy" in job.logs()
    return job


def test_the_chart_installs_and_trains_and_the_plugin_shows_it(bare_cluster, dist, plugin):
    with contextlib.chdir(dist):
        bare_cluster.helm("install", "tender", f"tender-{VERSION}.tgz", "--create-namespace", "--wait")
    with bare_cluster.namespace() as ns:
        job = train(ns)
        (plugin.parent / "kubectl").symlink_to(shutil.which("kubectl"))
        frame = subprocess.check_output(
            ["kubectl", "tender", "top", job.name, "-n", ns.name, "--kubeconfig", bare_cluster.kubeconfig],
            env={"PATH": str(plugin.parent)},
            cwd=plugin.parent,
            text=True,
        )
        assert "Succeeded" in frame and f"100%  {job['progress.step']:,} of" in frame


def test_the_manifest_installs_and_trains_without_helm(bare_cluster):
    bare_cluster.kubectl("apply", "-f", ROOT / "manifests/install.yaml")
    bare_cluster.kubectl("-n", SYSTEM_NAMESPACE, "rollout", "status", "deploy,daemonsets", "--timeout=180s")
    bare_cluster.kubectl("wait", "--for=condition=Established", "crd/trainingjobs.tender.dev")
    with bare_cluster.namespace() as ns:
        train(ns)


def test_every_program_of_the_images_knows_its_version(cluster):
    containers = [
        {
            "name": f"{program}-in-{image}",
            "image": f"localhost/tender/{image}:{VERSION}",
            "command": [f"/usr/local/bin/{program}", "--version"],
        }
        for image, programs in PROGRAMS.items()
        for program in programs
    ]
    pod = core_object("Pod", "versions", spec={"restartPolicy": "Never", "containers": containers})
    cluster.api.create(pod, "default")
    (pod,) = cluster.pods("default")
    assert pod.wait_phase("Succeeded", "Failed")["status.phase"] == "Succeeded", pod.refreshed().describe()
    for container in containers:
        assert VERSION in pod.logs(container["name"]).split()


def test_the_plugin_knows_its_version_with_nothing_beside_it(plugin):
    assert run("chroot", plugin.parent, "/kubectl-tender", "--version") == f"kubectl-tender {VERSION}\n"

"""What `make dist` writes is all that a cluster needs."""

import shutil

import pytest

from testbed import ROOT, Cluster
from testbed.cluster import CLUSTER_SCRIPT, run


@pytest.fixture
def bare_cluster():
    run(CLUSTER_SCRIPT, "up", "1")
    yield Cluster()
    run(CLUSTER_SCRIPT, "down")


def test_dist_installs_and_trains_outside_the_checkout(bare_cluster, tmp_path, monkeypatch):
    dist = shutil.copytree(ROOT / "dist", tmp_path / "dist")
    monkeypatch.chdir(dist)
    run(CLUSTER_SCRIPT, "load", *dist.glob("*.tar"))
    (chart,) = dist.glob("tender-*.tgz")
    bare_cluster.helm("install", "tender", chart.name, "--create-namespace", "--wait")
    shutil.rmtree(dist)
    monkeypatch.undo()

    with bare_cluster.namespace() as ns:
        ns.fashion_mnist()
        ns.claim("checkpoints")
        job = ns.example("fashion-mnist.yaml", trainer={"epochs": 1})
        job.wait_for(phase="Succeeded")
        assert "test accuracy" in job.logs()

"""The node cache from job to job, and its limit."""

import pytest

from testbed import wait_until
from testbed.datasets import LIST_FILES, cache_entries, files_seen, fill, listing
from testbed.manifests import core_object

MIB = 1 << 20
FILES = {f"{i}.txt": f"sample {i}" for i in range(10)}
DATASETS = [{"name": "train", "claimName": "data"}]


def copied_by(job):
    return job.wait_for(phase="Succeeded")["datasets"][0].get("copiedBytes", 0)


def on_node(node):
    return {"template": {"spec": {"nodeSelector": {"kubernetes.io/hostname": node}}}}


def sparse(path, size):
    with open(path, "wb") as file:
        file.truncate(size)


def test_later_jobs_go_to_the_warm_node_and_copy_only_what_changed(ns):
    source = fill(ns.claim("data").folder, FILES)
    before = listing(source, under="train")
    as_user = {"template": {"spec": {"securityContext": {"runAsUser": 1234}}}}
    script = f"echo started; until [ -e /tender/run/go ]; do sleep 0.2; done; {LIST_FILES}"
    first = ns.shell_job(script, as_user, name="first", datasets=DATASETS)
    first.wait_log("started")

    # The first job is still there, so a scheduler that only spread the load would choose the other node.
    second = ns.shell_job(LIST_FILES, as_user, name="second", datasets=DATASETS)
    assert copied_by(second) == 0
    assert files_seen(second) == before

    fill(source, {"3.txt": "changed"})
    third = ns.shell_job(LIST_FILES, as_user, name="third", datasets=DATASETS)
    assert copied_by(third) == len("changed")
    assert files_seen(third) == listing(source, under="train")
    assert first.worker().node == second.worker().node == third.worker().node

    (first.rank(0).root / "tender/run/go").touch()
    assert copied_by(first) == 80
    assert files_seen(first) == before


def test_namespaces_share_nothing_even_of_one_source(cluster, ns):
    source = fill(ns.claim("data").folder, FILES)
    with cluster.namespace("neighbour") as other:
        other.claim("data", source)
        jobs = [each.shell_job("true", on_node(cluster.nodes[0]), datasets=DATASETS) for each in (ns, other)]
        assert [copied_by(job) for job in jobs] == [80, 80]
        for each, job in zip((ns, other), jobs, strict=True):
            assert len(cache_entries(cluster, each.name)) == 1
            pod = job.worker()
            containers = pod["spec.initContainers"] + pod["spec.containers"]
            mounts = [m for c in containers for m in c["volumeMounts"] if m["name"] == "tender-cache"]
            assert {mount["subPath"].split("/")[0] for mount in mounts} == {each.name}


def test_without_room_a_job_reads_the_source_or_says_why_it_cannot(ns):
    source = ns.claim("data").folder
    for name in "ab":
        sparse(source / name, 11 << 30)  # Each is above the local cluster's cache.maxSize.
    little_scratch = {"type": "Container", "max": {"ephemeral-storage": "1Gi"}}
    ns.create(core_object("LimitRange", "limits", spec={"limits": [little_scratch]}))
    streaming = {"memory": {"datasets": "Streaming"}}
    auto = ns.shell_job("test -f /data/train/b", streaming, name="auto", datasets=DATASETS)
    sharded = [DATASETS[0] | {"placement": "Sharded"}]
    needs_staging = ns.shell_job("true", streaming, name="sharded", workers=2, datasets=sharded)

    status = auto.wait_for(phase="Succeeded")
    assert status["datasets"][0]["staging"] == "None"
    assert "limit of 10Gi" in status["datasets"][0]["stagingExplanation"]
    assert "LimitRange allows 1Gi" in status["datasets"][0]["stagingExplanation"]
    assert status.get("failures", 0) == 0
    assert "Add workers" in needs_staging.wait_for(phase="Failed", reason="NoRoomToStage")["message"]


@pytest.mark.exclusive
def test_the_sweeper_keeps_the_limit_and_spares_what_is_in_use(cluster, ns):
    source = ns.claim("data").folder
    for name in ("running", "finished"):
        sparse(source / name, 8 * MIB)

    def start(name, script):
        return ns.shell_job(
            script, on_node(cluster.nodes[0]), name=name, datasets=[DATASETS[0] | {"path": name}]
        )

    def cached():
        return sorted(file.name for entry in cache_entries(cluster, ns.name) for file in entry.glob("data/*"))

    def pins():
        return [pin.name for entry in cache_entries(cluster, ns.name) for pin in entry.glob("pins/*")]

    running = start("running", "echo started; sleep 600")
    start("finished", "true").wait_for(phase="Succeeded")
    running.wait_log("started")
    assert pins() == []
    assert cached() == ["finished", "running"]

    with cluster.chart_values({"cache.maxSize": "4Mi"}):
        wait_until(lambda: cached() == ["running"], "the finished job's data to go")
        assert (running.rank(0).root / "data/train/running").stat().st_size == 8 * MIB
        too_large = ns.shell_job("true", name="too-large", datasets=[DATASETS[0] | {"path": "finished"}])
        assert copied_by(too_large) == 8 * MIB and too_large["datasets.0.staging"] == "Pod"
        running.delete()
        wait_until(lambda: not cached(), "the rest to go")

"""Time from a fault to the next step, and the agent's cost, beside an Indexed Job running torchrun."""

import argparse
import contextlib
import statistics
import sys
import time

from recovery import contenders, overhead
from testbed import BUSYBOX_IMAGE, Cluster, Job, wait_until


def kill_rank(job):
    (process,) = job.worker(1).ranks().values()
    return process.kill


def delete_first_pod(job):
    return job.worker(0).delete


# How many times sooner than torchrun the built-in trainer and the script must be back.
FAULTS = {"a rank is killed": (kill_rank, 5, 1.3), "worker 0's pod is deleted": (delete_first_pod, 6, 4)}


def show(what, figure, target="", met=True):
    print(f"{what:58} {figure:36} {target}{'' if met else '  MISSED'}")
    return met


def spread(seconds):
    return f"{statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"


def started(start, ns, *layers):
    began = time.time()
    job = start(ns, *layers)
    job.first_step_after(began)
    time.sleep(2)  # Into its stride, with a checkpoint to resume from.
    return job


def recoveries(cluster, start, rounds):
    """Each round has a new job, so that Kubernetes' growing back-off is not held against torchrun."""
    seconds = {name: [] for name in FAULTS}
    for _ in range(rounds):
        with cluster.namespace("bench") as ns:
            job = started(start, ns)
            for name, (prepare, *_) in FAULTS.items():
                strike = prepare(job)
                struck = time.time()
                strike()
                seconds[name].append(job.first_step_after(struck) - struck)
                print(f"  {start.__name__}, {name}: {seconds[name][-1]:.2f} s", file=sys.stderr)
                time.sleep(1)
    return seconds


def faults(cluster, args):
    peer = recoveries(cluster, contenders.script_under_torchrun, args.rounds)
    ours = {
        "built-in trainer": recoveries(cluster, contenders.built_in_trainer, args.rounds),
        "script under Tender": recoveries(cluster, contenders.script_under_tender, args.rounds),
    }
    for name, (_, *targets) in FAULTS.items():
        show(f"{name}: script under torchrun", spread(peer[name]))
        for (who, seconds), target in zip(ours.items(), targets, strict=True):
            ratio = statistics.median(peer[name]) / statistics.median(seconds[name])
            figure = f"{spread(seconds[name])}, {ratio:.2f}x"
            yield show(f"{name}: {who}", figure, f"target {target}x sooner", ratio >= target)


def spare(cluster, args):
    """Every pod takes 10 s longer to start than it need."""
    slow = {"name": "slow", "image": BUSYBOX_IMAGE, "command": ["sleep", "10"]}
    spec = {"spareWorkers": 1, "template": {"spec": {"initContainers": [slow]}}}
    strikes = {
        "a rank is killed": lambda pods: pods[1].ranks()[1].kill,
        "a pod is deleted": lambda pods: pods[1].delete,
        "the coordinator's pod is deleted": lambda pods: pods[0].delete,
    }
    seconds = {name: [] for name in strikes}
    with cluster.namespace("bench") as ns:
        job = started(contenders.built_in_trainer, ns, spec)
        for _ in range(args.rounds):
            for name, prepare in strikes.items():
                wait_until(
                    lambda: [pod["status.phase"] for pod in job.pods()] == ["Running"] * 3, "three pods"
                )
                Job(ns, "job").wait_for(phase="Running", readySpares=1)
                time.sleep(3)  # For a newer checkpoint, or a second kill would be held against the node.
                strike = prepare({rank: pod for pod in job.pods() for rank in pod.ranks()})
                struck = time.time()
                strike()
                seconds[name].append(job.first_step_after(struck) - struck)
    killed = seconds.pop("a rank is killed")
    show("with a spare, a rank is killed", spread(killed))
    for name, times in seconds.items():
        ratio = statistics.median(times) / statistics.median(killed)
        yield show(
            f"with a spare, {name}", f"{spread(times)}, {ratio:.2f}x", "target 1.5x as long", ratio <= 1.5
        )


def leads_from(cluster, node_name):
    """Deletes a leader that is elsewhere. Its replacement may be the first to take the Lease again."""
    leader = cluster.leader()
    if leader.node != node_name and not leader["metadata.deletionTimestamp"]:
        leader.delete()
    return leader.node == node_name


def node(cluster, _):
    """Each node in turn: one holds the leading operator, and one the coordinator."""
    for worker in range(2):
        with cluster.namespace("bench") as ns:
            job = started(contenders.built_in_trainer, ns)
            lost = job.worker(worker).node
            wait_until(lambda lost=lost: leads_from(cluster, lost), f"the operator on {lost} to lead")
            struck = time.time()
            with cluster.node_stopped(lost):
                job.lost_node = lost
                seconds = job.first_step_after(struck) - struck
        what = f"the node of worker {worker} and the operator loses power"
        yield show(what, f"{seconds:.1f} s", "target 35 s", seconds <= 35)


def bad_node(cluster, _):
    """SIGKILL leaves no evidence but that it happens again."""
    with cluster.namespace("bench") as ns:
        job = started(contenders.built_in_trainer, ns)
        bad, struck = job.worker(1).node, time.time()

        def has_left():
            pods = [pod for pod in job.pods() if pod.node == bad]
            for rank in (rank for pod in pods for rank in pod.ranks().values()):
                with contextlib.suppress(ProcessLookupError):
                    rank.kill()
            return not pods

        wait_until(has_left, "the job to leave the node", interval=0.05)
        seconds = job.first_step_after(time.time()) - struck
        attempts = Job(ns, "job").wait_for(phase="Running")["attempt"]
    figure = f"{seconds:.1f} s, after {attempts} attempts"
    yield show("a node kills every rank on it", figure, "target 2 attempts", attempts <= 2)


def cost(cluster, args):
    pairs = [overhead.compare(cluster, args.turns) for _ in range(args.rounds)]
    # The turns of one pair share its luck, such as where its memory lies, so a pair is one sample.
    ratios = [statistics.geometric_mean(pair[0]) for pair in pairs]
    speed = statistics.median(ratios)
    share, mebibytes = max(pair[1] for pair in pairs), max(pair[2] for pair in pairs)
    figure = f"{speed:.3f} ({min(ratios):.3f} to {max(ratios):.3f})"
    yield show("samples/s, Tender over torchrun", figure, "target 0.99", speed >= 0.99)
    yield show("worker 0's agent: share of a core", f"{share:.2%}", "target under 1%", share < 0.01)
    yield show("worker 0's agent: peak memory", f"{mebibytes:.1f} MiB", "target under 20", mebibytes < 20)


def main():
    parts = {"faults": faults, "spare": spare, "node": node, "bad-node": bad_node, "cost": cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--rounds", type=int, default=3, help="new jobs for each figure")
    parser.add_argument("--turns", type=int, default=20, help="seconds that each job runs to compare speeds")
    args = parser.parse_args()
    with Cluster.running() as cluster:
        results = [met for name in args.only for met in parts[name](cluster, args)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

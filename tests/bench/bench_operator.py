"""The operator at scale, against a real API server, with pods that are never scheduled.

Each figure comes from a fresh server that already holds the jobs when the operator starts. The bare client
sends the writes that the operator was recorded to make for one job, once for every job, and watches nothing.
"""

import argparse
import concurrent.futures
import contextlib
import dataclasses
import itertools
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from control_plane.operator import Installation, Operator, job_manifest, jobs_of, pods_of
from control_plane.proxy import Proxy
from control_plane.server import Server, write_kubeconfig
from control_plane.waiting import wait_for

WORKERS = 4
THREADS = 8  # As many as the operator has.
PATTERN = "pattern-job"


@dataclasses.dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    mib: float


class Site(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="tender-bench-")))
        self.server = self.enter_context(Server(self.folder / "server"))
        self.user = Installation(self.server).user
        self.api = self.enter_context(contextlib.closing(self.server.connect()))

    def in_parallel(self, items, act, token=None):
        def share(start):
            with contextlib.closing(self.server.connect(token)) as api:
                return [act(api, item) for item in items[start::THREADS]]

        with concurrent.futures.ThreadPoolExecutor(THREADS) as pool:
            return [result for results in pool.map(share, range(THREADS)) for result in results]

    def add_jobs(self, count):
        namespace = self.api.new_namespace()
        manifests = [job_manifest(f"job-{i:05}", WORKERS) for i in range(count)]
        return namespace, self.in_parallel(manifests, lambda api, job: api.create(jobs_of(namespace), job))

    def operator(self, namespace):
        config = write_kubeconfig(self.folder / "config", self.server.cluster, self.user)
        return Operator(config, f"--namespace={namespace}", "--log-level=warn")

    def count(self, path):
        page = self.api.get(f"{path}?limit=1")
        return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)

    def job_writes(self):
        """The server's own count, so far."""
        kinds = ('resource="pods"', 'resource="services"', 'resource="trainingjobs"', 'resource="events"')
        return sum(
            int(line.split()[-1])
            for line in self.api.send("GET", "/metrics").decode().splitlines()
            if line.startswith("apiserver_request_total{")
            and any(kind in line for kind in kinds)
            and not any(f'verb="{verb}"' in line for verb in ("GET", "LIST", "WATCH"))
        )


def cpu_seconds(operator):
    fields = Path(f"/proc/{operator.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def settle(reading, seconds=1):
    """Returns once `reading` has stayed the same for that long."""
    last = None
    while last != (last := reading()):
        time.sleep(seconds)


def record(workers, with_roster=False):
    """Every write that the operator makes for one job."""
    with Site() as site, Proxy(site.server) as proxy:
        namespace = site.api.new_namespace()
        job = site.api.create(jobs_of(namespace), job_manifest(PATTERN, workers))
        with Operator(proxy.kubeconfig(site.folder / "config", site.user), "--log-level=warn"):
            wait_for(
                lambda: site.api.find(f"{pods_of(namespace)}/{PATTERN}-{workers - 1}-0"), "the pods", 300
            )
            if with_roster:
                site.api.patch(
                    f"{pods_of(namespace)}/{PATTERN}-0-0/status", {"status": {"podIP": "127.0.0.1"}}
                )
                wait_for(
                    lambda: sum(call.method == "PATCH" for call in proxy.calls) >= workers, "rosters", 300
                )
            settle(lambda: len(proxy.writes()))
        return job, proxy.writes()


def run_operator(jobs):
    """Returns the cost of making the pods, the cost of a restart that finds them, and the writes of both."""
    with Site() as site:
        namespace, _ = site.add_jobs(jobs)
        pods, writes = pods_of(namespace), site.job_writes()
        start = time.monotonic()
        with site.operator(namespace) as operator:
            # Asking for one pod takes less from the operator's share of the machine than counting them does.
            while not site.api.find(f"{pods}/job-{jobs - 1:05}-{WORKERS - 1}-0"):
                assert operator.process.poll() is None and time.monotonic() < start + 1800
                time.sleep(0.05)
            wait_for(lambda: site.count(pods) == jobs * WORKERS, "all pods", 600)
            seconds = time.monotonic() - start
            settle(lambda: cpu_seconds(operator))
            making = Cost(seconds, cpu_seconds(operator), operator.peak_mib())
        with site.operator(namespace) as operator:
            settle(lambda: cpu_seconds(operator))
            restart = Cost(0, cpu_seconds(operator), operator.peak_mib())
        return making, restart, site.job_writes() - writes


def run_bare_client(jobs, pattern, calls):
    with Site() as site:
        _, created = site.add_jobs(jobs)

        def replay(api, job):
            version = job["metadata"]["resourceVersion"]
            for call in calls:
                path, body = call.path, call.body.decode()
                for key in ("name", "namespace", "uid"):
                    old, new = pattern["metadata"][key], job["metadata"][key]
                    path, body = path.replace(old, new), body.replace(old, new)
                if call.method == "PUT":
                    update = json.loads(body)
                    update["metadata"]["resourceVersion"] = version
                    body = json.dumps(update)
                reply = api.send(call.method, path, body.encode())
                if call.method == "PUT":
                    version = json.loads(reply)["metadata"]["resourceVersion"]

        start = time.monotonic()
        site.in_parallel(created, replay, site.user["token"])
        return time.monotonic() - start


def many_jobs(jobs, rounds):
    pattern, calls = record(WORKERS)
    runs, bare = [], []
    for _ in range(rounds):
        runs.append(run_operator(jobs))
        bare.append(run_bare_client(jobs, pattern, calls))
    seconds = [making.seconds for making, _, _ in runs]
    cpu = statistics.median(making.cpu_seconds for making, _, _ in runs)
    title = f"{jobs:,} jobs to {jobs * WORKERS:,} pods"
    print("Seconds by round, operator/bare client:", *map("{:.1f}/{:.1f}".format, seconds, bare))
    yield f"{title}: time / bare client's", statistics.median(seconds) / statistics.median(bare), 1.3
    yield (
        f"{title}: writes / bare client's {len(calls) * jobs:,}",
        max(run[2] for run in runs) / (len(calls) * jobs),
        1,
    )
    yield f"{title}: CPU seconds", cpu, 3
    yield f"{title}: peak MiB", max(making.mib for making, _, _ in runs), 40

    making, restart, writes = run_operator(jobs * 10)
    title = f"{jobs * 10 * WORKERS:,} pods"
    print(
        f"{title}: {making.seconds:.0f} s and {making.cpu_seconds:.1f} CPU s;",
        f"a restart {restart.cpu_seconds:.1f} CPU s",
    )
    yield f"{title}: peak MiB", making.mib, 120
    yield f"{title}: peak MiB after a restart", restart.mib, 120
    yield f"{title}: CPU / that of {jobs * WORKERS:,}", making.cpu_seconds / cpu, 12
    yield f"{title}: writes a job, restart included / bare client's", writes / (len(calls) * jobs * 10), 1


def one_large_job(workers):
    small, large = (record(count, with_roster=True)[1] for count in (workers // 8, workers))
    small_bytes, large_bytes = (sum(len(call.body) for call in calls) for calls in (small, large))
    print(f"One job of {workers:,} workers, with rosters: {len(large):,} writes of {large_bytes:,} bytes")
    title = f"{workers:,} workers / {workers // 8}, for each worker"
    yield f"{title}: writes", len(large) / len(small) / 8, 1.05
    yield f"{title}: bytes", large_bytes / small_bytes / 8, 1.05


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=500, help="0 leaves that part out")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=1024, help="of the large job; 0 leaves it out")
    options = parser.parse_args()
    missed = False
    for what, figure, limit in itertools.chain(
        many_jobs(options.jobs, options.rounds) if options.jobs else [],
        one_large_job(options.workers) if options.workers else [],
    ):
        print(f"{what:<64}{figure:>8.2f}   at most {limit:<5}{'MISSED' if figure > limit else ''}")
        missed |= figure > limit
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

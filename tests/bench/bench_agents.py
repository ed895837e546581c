"""One coordinator restarts many real agents on this machine: from a killed rank until every rank runs again.

Each agent has one rank, a shell that leaves a file and sleeps, so the time is the agents' and the kernel's.
"""

import argparse
import contextlib
import os
import signal
import statistics
import tempfile
import time
from pathlib import Path

from agent_harness import LocalJob
from control_plane.waiting import wait_for

RANK = ": > started/$TENDER_ATTEMPT.$RANK; exec busybox sleep inf"


def all_started(job, attempt):
    """Returns the time at which the last rank did."""

    def marks():
        return list((job.folder / "started").glob(f"{attempt}.*"))

    wait_for(lambda: len(marks()) == len(job.agents), lambda: f"attempt {attempt}, with {len(marks())} ranks")
    return max(mark.stat().st_mtime for mark in marks())


def restart(job):
    """Kills the last worker's rank, and returns the seconds until all run the next attempt."""
    job.wait_report(state="Running", attempt=0)
    time.sleep(2)  # Until the machine is idle again.
    (rank,) = job.agents[-1].processes()
    killed = time.time()
    os.kill(rank, signal.SIGKILL)
    seconds = all_started(job, 1) - killed
    job.wait_report(state="Running", attempt=1, failedAttempts=[0])
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=256)
    parser.add_argument("--rounds", type=int, default=3, help="each with new agents")
    options = parser.parse_args()
    seconds, mebibytes = [], []
    for _ in range(options.rounds):
        with (
            tempfile.TemporaryDirectory(prefix="tender-bench-") as folder,
            contextlib.closing(LocalJob(Path(folder), RANK, workers=options.agents)) as job,
        ):
            (job.folder / "started").mkdir()
            all_started(job.start(), 0)
            seconds.append(restart(job))
            mebibytes.append(job.agents[0].peak_mebibytes())
    spread = f"{statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"
    print(f"From a killed rank to {options.agents} agents running the next attempt: {spread}")
    print(f"The coordinator's peak memory: {max(mebibytes):.1f} MiB")


if __name__ == "__main__":
    main()

"""What running under Tender costs a script."""

import contextlib
import re
import signal
import time
from pathlib import Path

from recovery.contenders import script_under_tender, script_under_torchrun

SLICE_SECONDS = 1.0
WARM_UP_SECONDS = 0.1


def signal_all(processes, number):
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            process.kill(number)


def cpu_seconds(pid):
    return (
        sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


def peak_mebibytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def steps_per_second(contender, slices):
    log = "".join(pod.logs() for pod in contender.pods())
    times = [float(at) for at in re.findall(r"step \d+ loss \S+ at (\S+)", log)]
    within = [[at for at in times if start + WARM_UP_SECONDS < at < end] for start, end in slices]
    return [(len(steps) - 1) / (steps[-1] - steps[0]) for steps in within]


def compare(cluster, turns):
    """Starts the script under both, logging every step, and lets the two take turns on the machine.

    A machine's speed drifts by far more than 1% within a minute, but little between neighbouring turns.
    Returns each turn's ratio of speeds, and the share of a core and the MiB that worker 0's agent used.
    """
    with (
        cluster.namespace("bench") as ours,
        cluster.namespace("bench") as theirs,
        contextlib.ExitStack() as stack,
    ):
        jobs, processes = [], []
        for start, ns in ((script_under_tender, ours), (script_under_torchrun, theirs)):
            began = time.time()
            jobs.append(start(ns, log_every=1))
            jobs[-1].first_step_after(began)
            processes.append([process for pod in jobs[-1].pods() for process in pod.processes()])
            stack.callback(signal_all, processes[-1], signal.SIGCONT)
            # The agents stay awake for now, since they would give each other up during a slow start.
            signal_all([each for each in processes[-1] if "RANK" in each.environment], signal.SIGSTOP)
        agent = next(each.pid for each in jobs[0].worker(0).processes() if "tender-agent" in each.command[0])
        signal_all(processes[0] + processes[1], signal.SIGSTOP)

        slices, used = ([], []), cpu_seconds(agent)
        for turn in range(turns):
            for side in (0, 1) if turn % 2 else (1, 0):
                began = time.time()
                signal_all(processes[side], signal.SIGCONT)
                time.sleep(SLICE_SECONDS)
                slices[side].append((began, time.time()))
                signal_all(processes[side], signal.SIGSTOP)
        share = (cpu_seconds(agent) - used) / sum(end - start for start, end in slices[0])
        rates = [steps_per_second(job, its_slices) for job, its_slices in zip(jobs, slices, strict=True)]
        return [a / b for a, b in zip(*rates, strict=True)], share, peak_mebibytes(agent)

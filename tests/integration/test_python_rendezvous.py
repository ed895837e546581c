"""Ranks that are early meet rank 0 without PyTorch's growing pauses."""

import sys

import pytest

from control_plane.waiting import free_port
from python_harness import OLDEST, Hooked, python_job

LATE_RANK_0 = """
import os, sys, time, torch.distributed as dist

def appears(file, seconds):
    until = time.monotonic() + seconds
    while not os.path.exists(file) and time.monotonic() < until:
        time.sleep(0.02)
    return os.path.exists(file)

def connect(*args, **kwargs):
    open("connecting", "w").close()
    return dist.TCPStore(*args, **kwargs)

if os.environ["RANK"] == "1":
    sys.modules["torch.distributed.rendezvous"].TCPStore = connect
    open("early", "w").close()
else:
    assert appears("early", 100)
    print("PyTorch has begun to connect:", appears("connecting", float(os.environ["LATE"])))
dist.init_process_group("gloo")
dist.barrier()
dist.destroy_process_group()
assert os.path.exists("connecting")
"""


@pytest.mark.parametrize("python", [OLDEST, sys.executable], ids=["oldest", "current"])
@pytest.mark.parametrize("observe", [True, False])
def test_pytorch_connects_only_once_rank_0_listens(local_job, tmp_path, python, observe):
    options = {"env": {"LATE": "1" if observe else "100"}, "observe": observe, "standby": False}
    job = python_job(local_job, tmp_path, LATE_RANK_0, python, workers=2, **options).start()
    assert job.outcome("Succeeded")["attempt"] == 0
    assert f"PyTorch has begun to connect: {not observe}" in job.log()


def test_a_rank_0_that_never_comes_ends_in_pytorchs_own_error(tmp_path):
    port = free_port()
    script = f"""
import datetime, torch.distributed as dist
timeout = datetime.timedelta(seconds=1)
dist.init_process_group("gloo", "tcp://127.0.0.1:{port}", timeout, world_size=2, rank=1)
"""
    errors = Hooked(tmp_path, master=["127.0.0.1", port]).run(script, check=False).stderr
    assert "DistNetworkError" in errors and "no longer observing" not in errors

"""A hang is explained before it is ended, and work is never taken for one."""

from python_harness import OLDEST, line_of, python_job

HANGS = """
import ctypes, datetime, os, threading, time, torch, torch.distributed as dist
RANK = int(os.environ["RANK"])
HANG = os.environ["HANGS"].split()[int(os.environ["TENDER_ATTEMPT"])]
ODD = HANG if RANK == 1 else ""

class Rows(torch.utils.data.Dataset):
    def __len__(self):
        return 10**6
    def __getitem__(self, index):
        if ODD == "loader" and index == 9:
            time.sleep(999)  # loader
        return torch.ones(2)

def chatter():
    while True:
        print("still here")
        time.sleep(0.2)

if ODD == "start":
    time.sleep(999)  # start
dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=int(os.environ.get("TIMEOUT", 1800))))
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(100):  # More than the flight recorder keeps.
    dist.barrier()
threading.Thread(target=chatter, daemon=True).start()
for step, batch in enumerate(torch.utils.data.DataLoader(Rows(), num_workers=int(HANG == "loader"))):
    model(batch).sum().backward()
    optimizer.step()
    if step == 5 and ODD == "deadlock":
        lock = threading.Lock()
        lock.acquire(), lock.acquire()  # deadlock
    while step == 5 and ODD == "native":
        ctypes.PyDLL(None).sleep(999)  # native
    if step == 5 and ODD == "skip":
        dist.barrier()  # skip
    dist.all_reduce(torch.ones(3))
"""


def test_the_rank_its_node_and_its_line_are_named(local_job, tmp_path):
    kinds = ["loader", "deadlock", "native", "skip"]
    options = {"env": {"HANGS": " ".join(kinds)}, "restart": {"hangTimeoutSeconds": 8, "limit": 9}}
    job = python_job(local_job, tmp_path, HANGS, processes=3, standby=False, **options).start(node="node7")
    for attempt, kind in enumerate(kinds):
        report = job.wait_report(lambda report: report.get("lastFailure", {}).get("attempt") == attempt)  # noqa: B023
        failure = report["lastFailure"]
        assert (failure["reason"], failure.get("rank")) == ("Hang", 1), failure
        assert failure["message"].startswith("rank 1 on node7 ")
        assert line_of(HANGS, f"# {kind}") in failure["message"].partition(", while")[0]
        assert "train.py" in failure["stack"]
        job.issue_roster(pardons=[{"podUID": job.agents[0].uid, "attempt": attempt}])
    assert "ranks 0, 2 wait in all_reduce" in job.log()


def test_by_default_a_collective_that_is_about_to_time_out_is_the_proof(local_job, tmp_path):
    options = {"env": {"HANGS": "deadlock", "TIMEOUT": "30"}, "restart": {"limit": 0}}
    job = python_job(local_job, tmp_path, HANGS, workers=2, standby=False, **options).start()
    failure = job.outcome("Failed")["lastFailure"]
    assert (failure["reason"], failure["worker"], failure["rank"]) == ("Hang", 1, 1)
    assert line_of(HANGS, "# deadlock") in failure["message"] and "group's timeout" in failure["message"]


def test_a_pytorch_without_a_flight_recorder_times_out_itself_and_the_victim_is_not_blamed(
    local_job, tmp_path
):
    options = {"env": {"HANGS": "deadlock", "TIMEOUT": "25"}, "restart": {"limit": 0}}
    job = python_job(local_job, tmp_path, HANGS, OLDEST, workers=2, standby=False, **options).start()
    failure = job.outcome("Failed")["lastFailure"]
    assert (failure["reason"], failure["rank"]) == ("Hang", 1)
    assert line_of(HANGS, "# deadlock") in failure["message"]


def test_a_start_that_hangs_is_shown_and_then_ended(local_job, tmp_path):
    script = """
import os, time, torch
if os.environ["RANK"] == "1":
    time.sleep(999)  # here
torch.distributed.init_process_group("gloo")
"""
    job = python_job(
        local_job, tmp_path, script, OLDEST, workers=2, restart={"hangTimeoutSeconds": 6, "limit": 0}
    )
    job.start().wait_report(
        lambda report: any("while rank 0 waits" in each["message"] for each in report.get("warnings", []))
    )
    job.restart["startupTimeoutSeconds"] = 1
    job.issue_roster()
    failure = job.outcome("Failed")["lastFailure"]
    assert failure.get("rank") == 1 and line_of(script, "# here") in failure["message"]
    assert "startupTimeoutSeconds" in failure["message"]


def test_work_between_steps_is_a_sign_of_life(local_job, tmp_path):
    script = """
import os, time, tender, torch
class Slow(torch.nn.Module):
    def forward(self):
        time.sleep(0.1)
def for_long(work):
    until = time.monotonic() + 7
    while time.monotonic() < until:
        work()
        time.sleep(0.01)
for _ in tender.watch(range(3)):
    pass
batches = iter(torch.utils.data.DataLoader(range(10**6)))
for_long(lambda: next(batches))
for_long(Slow())
with open("checkpoints/weights", "wb") as file:
    for_long(lambda: file.write(bytes(20_000)))
"""
    (tmp_path / "checkpoints").mkdir()
    options = {
        "restart": {"hangTimeoutSeconds": 5, "limit": 0},
        "checkpoint": {"dir": str(tmp_path / "checkpoints")},
    }
    python_job(local_job, tmp_path, script, OLDEST, standby=False, **options).start().outcome("Succeeded")


def test_a_rank_that_never_lets_another_thread_run_has_a_stack_too(local_job, tmp_path):
    script = """
import ctypes, sys
sleep = ctypes.PyDLL(None).sleep
sys.setswitchinterval(999)
import torch
while True:
    sleep(999)  # here
"""
    job = python_job(local_job, tmp_path, script, OLDEST, standby=False, restart={"hangTimeoutSeconds": 4})
    job.start().wait_report(
        lambda report: any(
            line_of(script, "# here") in each["message"] for each in report.get("warnings", [])
        )
    )

"""What is seen of a script that knows nothing of Tender."""

import json

import pytest

from python_harness import OLDEST, Hooked, python_job, ranks_of

LOOPS = """
import hashlib, json, sys, time, torch
from torch.utils.data import DataLoader, IterableDataset
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Dropout(), torch.nn.Linear(8, 1))
first, second = torch.optim.AdamW(model[0].parameters()), torch.optim.SGD(model[2].parameters(), lr=0.01)
rows = torch.rand(24, 4)
loader = DataLoader([{"x": row} for row in rows], batch_size=4, shuffle=True)

class Stream(IterableDataset):
    def __iter__(self):
        return iter(rows)

def accumulation():
    for index, batch in enumerate(loader):
        (model(batch["x"]).mean() / 3).backward()
        if index % 3 == 2:
            first.step()

def two_optimizers():
    for batch in loader:
        for optimizer in (first, second):
            model(batch["x"]).mean().backward()
            optimizer.step()

def evaluation():
    for batch in loader:
        model(batch["x"]).mean().backward()
        first.step()
        with torch.no_grad():
            model(next(iter(loader))["x"])
        for batch in DataLoader(rows, batch_size=8):
            model(batch)

def iterable():
    for batch in DataLoader(Stream(), batch_size=12, num_workers=1):
        model(batch).mean().backward()
        first.step()

def no_loader():
    for row in rows[:5]:
        model(row).mean().backward()
        first.step()

def overflow():
    scaler = torch.amp.GradScaler("cpu")
    for factor in (1, 1e38, 1):
        model.zero_grad()
        scaler.scale(model(rows).mean() * factor).backward()
        scaler.step(first)
        scaler.update()

def compiled():
    def step(batch):
        model(batch).mean().backward()
        second.step()
    step = torch.compile(step, backend="eager")
    for batch in loader:
        step(batch["x"])

seen, counts = sys.modules.get("_tender.loop"), {}
for run in (accumulation, two_optimizers, evaluation, iterable, no_loader, overflow, compiled):
    before = seen and (seen.loop.step, seen.loop.samples)
    run()
    counts[run.__name__] = seen and (seen.loop.step - before[0], seen.loop.samples - before[1])
loss = model(rows).mean()
loss.backward()
first.step()
weights = hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
dynamo = {name: sum(torch._dynamo.utils.counters[name].values()) for name in ("graph_break", "stats")}
print(json.dumps({"counts": counts, "weights": weights, "dynamo": dynamo, "loss": loss.item()}))
"""


def test_every_kind_of_loop_is_counted_and_keeps_its_bits_and_its_graphs(tmp_path):
    python = Hooked(tmp_path)
    plain = python.run(LOOPS, hook=False)
    hooked = python.run(LOOPS)
    expected, result = json.loads(plain.stdout), json.loads(hooked.stdout)
    assert (result["weights"], result["dynamo"]) == (expected["weights"], expected["dynamo"])
    assert "tender" not in hooked.stderr
    assert result["counts"] == {
        "accumulation": [2, 24],
        "two_optimizers": [6, 24],
        "evaluation": [6, 24],
        "iterable": [2, 24],
        "no_loader": [5, 0],
        "overflow": [3, 0],
        "compiled": [6, 24],
    }
    last = python.steps()[-1]
    assert (last["step"], last["samples"]) == (31, 120)
    assert all(last["seconds"][phase] > 0 for phase in ("data", "forward", "backward", "optimizer"))


FRAMEWORKS = """
import os, lightning, torch, transformers
rows = [{"x": torch.rand(4)} for _ in range(32)]

def note(name):
    with open(os.path.join(os.path.dirname(__file__), "observed/lines"), "a") as lines:
        print('{"after": "%s"}' % name, file=lines)

class Lit(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)
    def training_step(self, batch, _):
        self.log("train/epoch", float(self.current_epoch))
        return self.layer(batch["x"]).mean() * 0 + 3
    def validation_step(self, batch, _):
        self.layer(batch["x"])
        accuracy = -1.0 if self.trainer.sanity_checking else self.current_epoch / 4
        self.log("val_accuracy", accuracy, batch_size=4)
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

loader = torch.utils.data.DataLoader(rows, batch_size=4)
trainer = lightning.Trainer(max_epochs=2, accumulate_grad_batches=2, logger=False)
trainer.fit(Lit(), loader, loader)
note("lightning")
lightning.Trainer(max_epochs=3, accumulate_grad_batches=2, logger=False).fit(
    Lit(), loader, ckpt_path=trainer.checkpoint_callback.best_model_path)
note("lightning resumed")

class Net(torch.nn.Linear):
    def forward(self, x, return_loss=True):
        return {"loss": super().forward(x).mean() * 0 + 5}

def train(steps, resume):
    arguments = transformers.TrainingArguments(
        "checkpoints", max_steps=steps, per_device_train_batch_size=4, gradient_accumulation_steps=2,
        use_cpu=True, report_to=[], save_steps=4, eval_strategy="steps", eval_steps=3)
    transformers.Trainer(Net(4, 1), arguments, train_dataset=rows, eval_dataset=rows).train(resume)
train(4, None)
note("trainer")
train(7, "checkpoints/checkpoint-4")
note("trainer resumed")
"""


def test_lightning_and_trainer_give_the_true_step_total_loss_and_metrics(tmp_path):
    python = Hooked(tmp_path)
    assert "tender:" not in python.run(FRAMEWORKS).stderr
    seen, last, metrics, logged = {}, {}, {}, {}
    for line in python.lines():
        last = line if "seconds" in line else last
        metrics |= line.get("metrics", {})
        assert metrics.get("val_accuracy") != -1
        if "after" in line:
            logged[line["after"]], metrics = metrics, {}
            seen[line["after"]] = (last["step"], last["totalSteps"], last["loss"], last["samples"])
    assert seen == {
        "lightning": (8, 8, 3, 64),
        "lightning resumed": (12, 12, 3, 96),
        "trainer": (4, 4, 5, 128),
        "trainer resumed": (7, 7, 5, 156),  # It has fetched one batch ahead.
    }
    assert logged["lightning"] == {"train/epoch": 1, "val_accuracy": 0.25}
    assert logged["lightning resumed"] == {"train/epoch": 2}
    assert logged["trainer"] == {"epoch": 1, "eval_loss": 5, "train_loss": 5}


SHARDED = """
import os, time, torch, torch.distributed as dist
from torch.distributed.fsdp import fully_shard

def train(local_rank):
    dist.init_process_group("gloo", rank=local_rank, world_size=2)
    model = fully_shard(torch.nn.Linear(4, 4), mesh=dist.init_device_mesh("cpu", (2,)))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in torch.utils.data.DataLoader(torch.rand(10**5, 4), batch_size=4):
        time.sleep(0.4 * local_rank)
        loss = model(batch).mean()
        (loss * float("nan") if os.path.exists("diverge") else loss).backward()
        optimizer.step()
        optimizer.zero_grad()

if __name__ == "__main__":
    torch.multiprocessing.start_processes(train, nprocs=2, start_method="spawn")
"""


def test_spawned_ranks_under_fsdp2_show_who_waits_and_a_loss_that_is_no_number(local_job, tmp_path):
    job = python_job(local_job, tmp_path, SHARDED, processes=2, perWorker=True).start()
    report = job.wait_report(lambda report: sum("phases" in rank for rank in ranks_of(report).values()) == 2)
    waiting, slow = (ranks_of(report)[rank]["phases"] for rank in (0, 1))
    assert waiting["sync"] > 0.5 and slow["forward"] > 0.5
    assert report["progress"]["step"] > 2 and report["progress"]["samplesPerSecond"] > 0
    job.touch("diverge")
    job.wait_report(lambda report: report["progress"]["loss"] == "nan")


def test_what_the_program_reports_wins_and_false_leaves_python_untouched(local_job, tmp_path):
    script = """
import sys, torch
weight = torch.ones(1, requires_grad=True)
optimizer = torch.optim.SGD([weight], lr=0)
for _ in range(3):
    (weight * 2).sum().backward()
    optimizer.step()
print("epoch 1", "_tender" in sys.modules)
"""
    job = python_job(local_job, tmp_path, script, OLDEST, progressPattern=r"epoch (?P<step>\d+)").start()
    assert job.outcome("Succeeded")["progress"] == {"step": 1, "loss": "2"}
    job = python_job(local_job, tmp_path, script, OLDEST, observe=False, standby=False).start()
    assert "progress" not in job.outcome("Succeeded")
    assert "epoch 1 False" in job.log()


def test_what_a_script_logs_reaches_the_report_even_after_its_last_step(local_job, tmp_path):
    script = """
import tender, torch
for step in tender.watch(range(3)):
    tender.log(loss=2, lr=step, step=7, row=torch.ones(2), text="a", **{"bad\\n": 1})
tender.log(accuracy=torch.tensor([0.5]), norm=float("nan"))
"""
    for observe in (True, False):
        job = python_job(local_job, tmp_path, script, OLDEST, observe=observe, standby=False).start()
        progress = job.outcome("Succeeded")["progress"]
        assert progress["metrics"] == {"lr": "2", "step": "7", "accuracy": "0.5", "norm": "nan"}
        assert (progress["step"], progress["loss"]) == (3, "2")


def test_the_flight_recorder_does_not_make_a_rank_grow(local_job, tmp_path):
    script = """
import resource, torch
torch.distributed.init_process_group("gloo")
def peak_after(collectives):
    for _ in range(collectives):
        torch.distributed.all_reduce(torch.ones(1 << 18))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
before = peak_after(1)
print(peak_after(600) - before, file=open("growth", "w"))
torch.distributed.destroy_process_group()
"""
    job = python_job(local_job, tmp_path, script, standby=False, gpus=1).start()
    job.outcome("Succeeded")
    assert int(job.lines("growth")[0]) < 100, "MiB, where each of the tensors has 1"


@pytest.mark.parametrize(("chosen", "kept"), [("", 32), ("50", 50)])
def test_a_script_may_size_the_flight_recorder_and_its_children_inherit_no_other_size(tmp_path, chosen, kept):
    script = """
import json, os, torch, torch.distributed as dist
if os.environ["CHOSEN"]:
    os.environ["TORCH_FR_BUFFER_SIZE"] = os.environ["CHOSEN"]
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
for _ in range(100):
    dist.barrier()
record = json.loads(torch._C._distributed_c10d._dump_fr_trace_json(True, False))
print(len(record["entries"]), os.popen("echo size=$TORCH_FR_BUFFER_SIZE").read())
"""
    assert Hooked(tmp_path).run(script, CHOSEN=chosen).stdout.split()[-2:] == [str(kept), f"size={chosen}"]


def test_a_compile_cache_from_which_no_code_may_run_is_not_used(local_job, tmp_path):
    job = local_job("echo $TORCHINDUCTOR_CACHE_DIR > where", compileCacheDir=str(tmp_path / "cache"))
    (tmp_path / "cache").mkdir()
    job.enter_pod = lambda _: ["sh", "-c", 'mount -t tmpfs -o noexec tmpfs cache && exec "$@"', "sh"]
    job.start().outcome("Succeeded")
    assert (tmp_path / "where").read_text() == "\n"


def test_the_compile_cache_is_the_users_own(local_job, tmp_path):
    script = "echo $TORCHINDUCTOR_CACHE_DIR > where"
    (tmp_path / "cache").mkdir()
    local_job(script, compileCacheDir=str(tmp_path / "cache")).start().outcome("Succeeded")
    assert (tmp_path / "where").read_text() == f"{tmp_path}/cache/user-0/inductor\n"
    (tmp_path / "cache/user-0").chmod(0o777)
    local_job(script, compileCacheDir=str(tmp_path / "cache")).start().outcome("Succeeded")
    assert (tmp_path / "where").read_text() == "\n"

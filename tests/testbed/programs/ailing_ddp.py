"""Plain DDP that knows nothing of Tender."""

import os
import time

import torch
import torch.distributed as dist
from ailing import AILMENT, BATCH_SIZE, LOADERS, RANK, RESUME_FROM, Model, Samples
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader


def burn(seconds):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        pass


def main():
    dist.init_process_group("gloo")
    model = Model()
    step = 0
    if RESUME_FROM:
        state = torch.load(RESUME_FROM)
        model.load_state_dict(state["model"])
        step = state["step"]
        time.sleep(4)  # As if the model were large.
    replica = DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    loader = DataLoader(Samples(200), batch_size=BATCH_SIZE, num_workers=LOADERS)
    pauses = AILMENT == "pauses"
    if pauses and RANK == 0:
        burn(5)  # It builds an index while the others wait.
    while True:
        for batch in loader:
            optimizer.zero_grad()
            replica(**batch)["loss"].backward()
            optimizer.step()
            step += 1
            # With one save, a kill that comes late loses more steps, and never fewer.
            if RANK == 0 and (step == 100 if AILMENT == "resume" else step % 100 == 0):
                state = {"model": model.state_dict(), "step": step}
                torch.save(state, f"{os.environ['TENDER_CHECKPOINT_DIR']}/{step}.pth")
                time.sleep(3 if pauses else 0)
        if pauses and RANK == 0:
            burn(12)  # It evaluates alone.


if __name__ == "__main__":
    main()

"""Plain DistributedDataParallel, as written for torchrun. It knows nothing of Tender."""

import argparse
import os

import torch
import torch.distributed as dist
from task import batch, fingerprint, new_model
from torch.nn.parallel import DistributedDataParallel


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--output", required=True, help="the folder for checkpoints")
    parser.add_argument("--resume", help="a checkpoint to go on from")
    args = parser.parse_args()

    on_gpu = torch.cuda.is_available()
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else "cpu")
    dist.init_process_group("nccl" if on_gpu else "gloo", device_id=device if on_gpu else None)
    model = new_model().to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    done = 0
    if args.resume:
        state = torch.load(args.resume, map_location="cpu")
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        done = state["step"]
        print(f"resuming after step {done}")

    replica = DistributedDataParallel(model)
    for step in range(done + 1, args.steps + 1):
        inputs, labels = batch(step * dist.get_world_size() + dist.get_rank())
        loss = torch.nn.functional.cross_entropy(replica(inputs.to(device)), labels.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 100 == 0 and dist.get_rank() == 0:
            print(f"step {step}/{args.steps} loss {loss.item():.4f}")
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}
            torch.save(state, f"{args.output}/model_{step}.pth")

    print(f"rank {dist.get_rank()} has weights {fingerprint(model)}")


if __name__ == "__main__":
    main()
    dist.destroy_process_group()  # With Gloo, a model that outlives its group can hang as it is freed.

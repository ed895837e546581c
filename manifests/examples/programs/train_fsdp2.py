"""FSDP2, with sharded checkpoints that are written in the background. It knows nothing of Tender."""

import argparse
import os
from typing import Any

import torch
import torch.distributed as dist
from task import batch, fingerprint, new_model
from torch.distributed.checkpoint.state_dict import (
    StateDictOptions,
    get_model_state_dict,
    get_state_dict,
    set_state_dict,
)
from torch.distributed.checkpoint.state_dict_loader import load
from torch.distributed.checkpoint.state_dict_saver import async_save
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--output", required=True, help="the folder for checkpoints")
    parser.add_argument("--resume", help="a checkpoint to go on from")
    args = parser.parse_args()

    on_gpu = torch.cuda.is_available()
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else "cpu")
    dist.init_process_group("nccl" if on_gpu else "gloo", device_id=device if on_gpu else None)
    saving_group = dist.new_group(backend="gloo")  # A save's messages must not cross those of training.
    model = new_model().to(device)
    fully_shard(model, mesh=init_device_mesh(device.type, (dist.get_world_size(),)))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)

    def state_at(step: int) -> dict[str, Any]:
        weights, moments = get_state_dict(model, optimizer)
        return {"model": weights, "optimizer": moments, "step": step}

    state = state_at(0)
    if args.resume:
        load(state, checkpoint_id=args.resume)
        set_state_dict(model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"])

    saving: Any = None
    for step in range(state["step"] + 1, args.steps + 1):
        inputs, labels = batch(step * dist.get_world_size() + dist.get_rank())
        loss = torch.nn.functional.cross_entropy(model(inputs.to(device)), labels.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 100 == 0:
            if dist.get_rank() == 0:
                print(f"step {step}/{args.steps} loss {loss.item():.4f}")
            if saving:
                saving.result()
            folder = f"{args.output}/step_{step}"
            saving = async_save(state_at(step), checkpoint_id=folder, process_group=saving_group)
    if saving:
        saving.result()

    whole = new_model()
    whole.load_state_dict(get_model_state_dict(model, options=StateDictOptions(full_state_dict=True)))
    print(f"rank {dist.get_rank()} has weights {fingerprint(whole)}")


if __name__ == "__main__":
    main()
    dist.destroy_process_group()  # With Gloo, a model that outlives its group can hang as it is freed.

"""A tiny vision transformer, saved and resumed as in timm's train.py. It knows nothing of Tender."""

import argparse
import os
from typing import Any

import timm
import torch
import torch.distributed as dist
from task import CLASSES, batch, fingerprint
from timm.models import resume_checkpoint
from timm.utils.checkpoint_saver import CheckpointSaver
from torch.nn.parallel import DistributedDataParallel

EPOCH_STEPS = 100


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--output", required=True, help="the folder for checkpoints")
    parser.add_argument("--resume", help="a checkpoint to go on from")
    args = parser.parse_args()

    on_gpu = torch.cuda.is_available()
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else "cpu")
    dist.init_process_group("nccl" if on_gpu else "gloo", device_id=device if on_gpu else None)
    shape: dict[str, Any] = {"img_size": 4, "patch_size": 4, "in_chans": 2, "embed_dim": 32, "depth": 1}
    model = timm.create_model(
        "vit_tiny_patch16_224", pretrained=False, num_classes=CLASSES, num_heads=2, **shape
    )
    model.to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.003)
    first_epoch = (resume_checkpoint(model, args.resume, optimizer) if args.resume else None) or 0
    saver = CheckpointSaver(model, optimizer, checkpoint_dir=args.output, decreasing=True, max_history=3)

    replica = DistributedDataParallel(model)
    for step in range(first_epoch * EPOCH_STEPS + 1, args.steps + 1):
        inputs, labels = batch(step * dist.get_world_size() + dist.get_rank())
        images = inputs.view(-1, 2, 4, 4).to(device)
        loss = torch.nn.functional.cross_entropy(replica(images), labels.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % EPOCH_STEPS == 0 and dist.get_rank() == 0:
            print(f"step {step}/{args.steps} loss {loss.item():.4f}")
            saver.save_checkpoint(step // EPOCH_STEPS - 1, metric=loss.item())

    print(f"rank {dist.get_rank()} has weights {fingerprint(model)}")


if __name__ == "__main__":
    main()
    dist.destroy_process_group()  # With Gloo, a model that outlives its group can hang as it is freed.

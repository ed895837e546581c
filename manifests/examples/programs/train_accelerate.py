"""Hugging Face Accelerate, whose checkpoints are folders. It knows nothing of Tender."""

import argparse

import torch
from accelerate import Accelerator
from task import batch, fingerprint, new_model


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--output", required=True, help="the folder for checkpoints")
    parser.add_argument("--resume", help="a checkpoint to go on from")
    args = parser.parse_args()

    accelerator = Accelerator()
    model = new_model()
    model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9))
    done = 0
    if args.resume:
        accelerator.load_state(args.resume)
        done = int(args.resume.rpartition("_")[2])

    for step in range(done + 1, args.steps + 1):
        seed = step * accelerator.num_processes + accelerator.process_index
        inputs, labels = (tensor.to(accelerator.device) for tensor in batch(seed))
        loss = torch.nn.functional.cross_entropy(model(inputs), labels)
        optimizer.zero_grad()
        accelerator.backward(loss)
        optimizer.step()
        if step % 100 == 0:
            accelerator.print(f"step {step}/{args.steps} loss {loss.item():.4f}")
            accelerator.save_state(f"{args.output}/step_{step}")

    print(f"rank {accelerator.process_index} has weights {fingerprint(model)}")
    accelerator.end_training()


if __name__ == "__main__":
    main()

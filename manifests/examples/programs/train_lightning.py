"""PyTorch Lightning, resuming from its own checkpoints. It knows nothing of Tender."""

import argparse

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from task import batch, fingerprint, new_model
from torch.utils.data import DataLoader, TensorDataset


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.model = new_model()

    def training_step(self, samples: tuple[torch.Tensor, torch.Tensor]) -> torch.Tensor:
        loss = torch.nn.functional.cross_entropy(self.model(samples[0]), samples[1])
        if (step := self.global_step + 1) % 100 == 0:
            self.print(f"step {step}/{self.trainer.max_steps} loss {loss.item():.4f}")
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.05, momentum=0.9)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--nodes", type=int, default=1)
    parser.add_argument("--devices", type=int, default=1, help="on each node")
    parser.add_argument("--output", required=True, help="the folder for checkpoints")
    parser.add_argument("--ckpt-path", help="a checkpoint to go on from")
    args = parser.parse_args()

    trainer = lightning.Trainer(
        strategy="ddp",
        num_nodes=args.nodes,
        devices=args.devices,
        max_steps=args.steps,
        callbacks=[ModelCheckpoint(args.output, save_top_k=-1)],
        logger=False,
        enable_progress_bar=False,
    )
    module = Classifier()
    loader = DataLoader(TensorDataset(*batch(seed=0, size=6400)), batch_size=32, shuffle=True)
    trainer.fit(module, loader, ckpt_path=args.ckpt_path)
    print(f"rank {trainer.global_rank} has weights {fingerprint(module)}")


if __name__ == "__main__":
    main()

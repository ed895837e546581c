"""A small made-up task for the example programs, so that they need no dataset."""

import hashlib

import torch
from torch import nn

FEATURES = 32
CLASSES = 4


def new_model() -> nn.Module:
    """Not seeded: ranks end with equal weights only if they really train together."""
    return nn.Sequential(nn.Linear(FEATURES, 64), nn.ReLU(), nn.Linear(64, CLASSES))


def batch(seed: int, size: int = 32) -> tuple[torch.Tensor, torch.Tensor]:
    inputs = torch.randn(size, FEATURES, generator=torch.Generator().manual_seed(seed))
    return inputs, inputs[:, :CLASSES].argmax(dim=1)


def fingerprint(model: nn.Module) -> str:
    weights = torch.cat([parameter.detach().cpu().flatten() for parameter in model.parameters()])
    return hashlib.sha256(weights.numpy().tobytes()).hexdigest()[:16]

"""The trainer's work as a PyTorch user would write it. Call these through trainer_harness.in_torch."""

import contextlib
import datetime
import math
import os

import torch
import torch.distributed as dist
import torchvision
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.nn import functional

from trainer_harness import DEVICE

TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}


class Transformer(nn.Module):
    """The built-in transformer. `target` is the shape of one sample's: (target steps, target columns)."""

    def __init__(self, steps, columns, target, layers=4, width=128, heads=4, dropout=0.1):
        super().__init__()
        self.every_step = target[0] == steps
        self.positions = nn.Parameter(torch.zeros(steps, width))
        self.embed = nn.Linear(columns, width)
        layer = nn.TransformerEncoderLayer(
            width, heads, 4 * width, dropout, "gelu", batch_first=True, norm_first=True
        )
        self.encoder = nn.TransformerEncoder(layer, layers, nn.LayerNorm(width), enable_nested_tensor=False)
        self.head = nn.Linear(width, target[1] if self.every_step else math.prod(target))

    def forward(self, x):
        mask = nn.Transformer.generate_square_subsequent_mask(x.shape[1], x.device)
        x = self.encoder(self.embed(x) + self.positions, mask, is_causal=True)
        return self.head(x if self.every_step else x[:, -1])


class Custom(nn.Module):
    """As a user's may, it has a buffer that it reads, tied and frozen weights, batch norm, view()."""

    def __init__(self, dropout=0.0):
        super().__init__()
        self.conv = nn.Conv2d(1, 3, 3)
        self.conv.bias.requires_grad = False
        self.norm = nn.BatchNorm2d(3)
        self.narrow = nn.Linear(3 * 6 * 6, 4)
        self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 4)
        self.second.weight = self.first.weight
        self.dropout = nn.Dropout(dropout)
        self.register_buffer("centre", torch.zeros(()))

    def forward(self, x):
        if self.training:
            self.centre.lerp_(x.mean(), 0.5)
        x = self.norm(self.conv(x - self.centre)).relu()
        return self.second(self.first(self.narrow(self.dropout(x.view(x.size(0), -1)))).tanh())


class Unused(Custom):
    def __init__(self):
        super().__init__()
        self.spare = nn.Parameter(torch.zeros(1))


class Rebinding(Custom):
    def forward(self, x):
        self.centre = x.mean()
        return self.narrow(self.conv(x).flatten(1))


def convolutions():
    return nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Conv2d(8, 8, 3), nn.Flatten(), nn.Linear(128, 4))


def save_normed_script(path):
    torch.manual_seed(0)
    torch.jit.script(nn.Sequential(nn.Flatten(), nn.Linear(2, 8), nn.BatchNorm1d(8), nn.Linear(8, 1))).save(
        path
    )


def save_script(path, kind="custom"):
    torch.manual_seed(0)
    example = torch.rand(2, 1, 8, 8)
    plain = nn.Sequential(nn.BatchNorm2d(1), nn.Flatten(), nn.Linear(64, 4))
    if kind == "state dict":
        return torch.save(plain.state_dict(), path)
    if kind.startswith("traced"):
        return torch.jit.trace(plain.train(kind == "traced in training"), example).save(path)
    module = {
        "custom": Custom,
        "dropout": lambda: Custom(0.3),
        "unused": Unused,
        "rebinding": Rebinding,
        "frozen": lambda: nn.Sequential(
            nn.Flatten(), nn.Linear(64, 4096).requires_grad_(False), nn.Linear(4096, 1), nn.Linear(1, 4)
        ),
        "convolutions": convolutions,
        "convolution": lambda: nn.Conv2d(1, 4, 8),
        "wrong outputs": lambda: nn.Sequential(nn.Flatten(), nn.Linear(64, 7)),
        "wrong inputs": lambda: nn.Sequential(nn.Flatten(), nn.Linear(100, 4)),
    }[kind]()
    torch.jit.script(module).save(path)


def make_model(options, inputs, targets):
    options = dict(options)
    name = options.pop("name", None)
    outputs = targets[0].numel() if targets.is_floating_point() else int(targets.max()) + 1
    if name == "mlp":
        widths = [inputs[0].numel(), *options.get("hidden", [512, 256]), outputs]
        layers = [
            layer for pair in zip(widths, widths[1:], strict=False) for layer in (nn.Linear(*pair), nn.ReLU())
        ]
        return nn.Sequential(nn.Flatten(), *layers[:-1])
    if name == "transformer":
        return Transformer(*inputs.shape[1:], targets.shape[1:], **options)
    if options.get("channelsLast"):
        return convolutions().to(memory_format=torch.channels_last)
    if name is None:
        return Custom()
    return getattr(torchvision.models, name)(num_classes=outputs).to(memory_format=torch.channels_last)


def make_optimizer(options, model, total_steps):
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    settings = {"lr": options.get("learningRate", 0.001), "fused": True}
    if "weightDecay" in options:
        settings["weight_decay"] = options["weightDecay"]
    if options.get("name") == "sgd":
        optimizer = torch.optim.SGD(parameters, momentum=options.get("momentum", 0.9), **settings)
    else:
        optimizer = torch.optim.AdamW(parameters, **settings)
    warmup = options.get("warmupSteps", 0)

    def factor(step):
        if step < warmup:
            return (step + 1) / warmup
        if options.get("schedule") != "cosine":
            return 1
        return 0.5 * (1 + math.cos(math.pi * ((step - warmup) / (total_steps - warmup))))

    return optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, factor)


def as_inputs(config, array):
    inputs = torch.from_numpy(array)
    if inputs.dtype != torch.uint8:
        return inputs.float()
    inputs = inputs[:, None].float() / 255
    if config["model"].get("channelsLast"):
        return inputs.clone(memory_format=torch.channels_last)
    if config["model"].get("name", "").startswith("resnet"):
        return inputs.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)
    return inputs


def load(config, weights, inputs, targets):
    torch.use_deterministic_algorithms(DEVICE == "cuda")
    if DEVICE == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))
    if DEVICE == "cuda" and "tf32" in config:
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = config["tf32"]
    inputs, targets = as_inputs(config, inputs), torch.from_numpy(targets)
    model = make_model(config["model"], inputs, targets)
    model.load_state_dict(torch.load(weights, weights_only=True), strict=True)
    return model.to(DEVICE), inputs.to(DEVICE), targets.to(DEVICE)


def loss_of(outputs, targets):
    if targets.is_floating_point():
        return functional.mse_loss(outputs.reshape(targets.shape), targets)
    return functional.cross_entropy(outputs, targets)


def train(config, first_weights, inputs, targets):
    """Trains on the samples in order. Returns the state dict after each step, and the loss scale."""
    model, inputs, targets = load(config, first_weights, inputs, targets)
    dist.init_process_group("nccl" if DEVICE == "cuda" else "gloo", timeout=datetime.timedelta(minutes=4))
    # On a GPU, how a gradient's norm is rounded depends on where the gradient lies.
    as_views = DEVICE == "cuda" and dist.get_world_size() > 1
    ddp = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=as_views)
    if config.get("gradientPrecision") == "bf16":
        # Under its own name, DDP refuses the hook on CPUs.
        ddp.register_comm_hook(None, lambda group, bucket: default_hooks.bf16_compress_hook(group, bucket))
    options, precision = config.get("optimizer", {}), config.get("precision", "fp32")
    batches = torch.arange(len(inputs)).view(-1, dist.get_world_size(), config["batchSize"])
    steps = batches[:, dist.get_rank()].split(options.get("accumulationSteps", 1)) * config["epochs"]
    optimizer, schedule = make_optimizer(options, model, len(steps))
    scaler = torch.amp.GradScaler(DEVICE, enabled=precision == "fp16")
    states = []
    for step in steps:
        optimizer.zero_grad()
        for number, batch in enumerate(step, 1):
            rows = slice(batch[0], batch[-1] + 1)
            with contextlib.nullcontext() if number == len(step) else ddp.no_sync():
                with torch.autocast(DEVICE, TYPES.get(precision), enabled=precision in TYPES):
                    loss = loss_of(ddp(inputs[rows]), targets[rows]) * (1 / len(step))
                scaler.scale(loss).backward()
        if "maxGradientNorm" in options:
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(model.parameters(), options["maxGradientNorm"])
        scaler.step(optimizer)
        scaler.update()
        schedule.step()
        if dist.get_rank() == 0:
            states.append({name: value.cpu().numpy().copy() for name, value in model.state_dict().items()})
    del ddp  # As the group's last owner, it would join Gloo's threads and hold the lock that they wait for.
    dist.destroy_process_group()
    return states, scaler.get_scale()


def evaluate(config, weights, inputs, targets):
    """The loss and the accuracy."""
    model, inputs, targets = load(config, weights, inputs, targets)
    with torch.no_grad():
        outputs = model.eval()(inputs)
    return loss_of(outputs, targets).item(), (outputs.argmax(1) == targets).float().mean().item()


def sum_over_ranks():
    """Whether the backend works at all, with nothing of the trainer's."""
    dist.init_process_group("nccl" if DEVICE == "cuda" else "gloo", timeout=datetime.timedelta(seconds=30))
    total = torch.ones(1, device=DEVICE)
    dist.all_reduce(total)
    ranks = total.item()
    dist.destroy_process_group()
    return ranks


def read_model(path):
    return {name: value.numpy() for name, value in torch.load(path, weights_only=True).items()}

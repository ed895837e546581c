"""Runs data_driver.cc."""

import json
import subprocess
from dataclasses import dataclass

import numpy as np

from control_plane.program import BUILD

DRIVER = BUILD / "tests" / "data-driver"


@dataclass
class Epoch:
    inputs: np.ndarray
    targets: np.ndarray
    about: dict
    notes: str


def command(folder, data, **settings):
    return [DRIVER, folder, json.dumps({"data": data, **settings})]


def run(folder, data, prefix=(), **settings):
    return subprocess.run([*prefix, *command(folder, data, **settings)], capture_output=True, timeout=150)


def read(folder, data=None, **settings):
    """One epoch, in the files' order unless `data` says to shuffle."""
    result = run(folder, {"shuffle": False} | (data or {}), **settings)
    assert result.returncode == 0, (result.returncode, result.stderr)
    line, _, samples = result.stdout.partition(b"\n")
    about = json.loads(line)
    target = ("target", "i8") if about["classes"] else ("target", "f4", about["target"])
    rows = np.frombuffer(samples, [("input", "f4", about["input"]), target])
    return Epoch(rows["input"], rows["target"], about, result.stderr.decode())


def refusal(folder, data=None, reason="InvalidData", **settings):
    result = run(folder, data or {}, **settings)
    message = result.stderr.decode(errors="replace").splitlines()[-1]
    assert result.returncode == 2 and message.startswith(reason), (result.returncode, result.stderr)
    return message


def as_set(epoch):
    """The samples, for comparing them in any order."""
    return sorted(x.tobytes() + y.tobytes() for x, y in zip(epoch.inputs, epoch.targets, strict=True))

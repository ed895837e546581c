"""Runs Python with the hook, as the agent would, but without an agent."""

import json
import os
import subprocess
import sys
from pathlib import Path

PYTHON_FOLDER = Path(__file__).parents[2] / "python"
CACHE = Path(os.environ.get("TENDER_CACHE", Path.home() / ".cache/tender"))
OLDEST = str(
    CACHE / "oldest/bin/python"
)  # 3.8, with PyTorch 1.13, which also imports in a third of the time.
NEWEST = str(CACHE / "newest/bin/python")  # Without PyTorch.


class Hooked:
    def __init__(self, folder, **settings):
        self.folder = folder
        self.checkpoints = folder / "checkpoints"
        self._observed = folder / "observed"
        for each in (self.checkpoints, self._observed):
            each.mkdir(parents=True)
        self._settings = {
            "folder": str(self._observed),
            "build_folders": str(folder / "build-folders"),
            "checkpoints": str(self.checkpoints),
            "patience": 60,
            "first_rank": 0,
            "launch": 0,
            "launches": 1,
            "separate_ranks": False,
        } | settings

    def environment(self, hook=True, path=()):
        folders = [PYTHON_FOLDER / "startup", *path, PYTHON_FOLDER] if hook else path
        variables = {"PYTHONPATH": ":".join(map(str, folders)), "OMP_NUM_THREADS": "1"}
        if hook:
            variables["TENDER_OBSERVE"] = json.dumps(self._settings)
        return os.environ | variables

    def run(self, command, hook=True, check=True, path=(), **variables):
        """`command` is a list, or a script for this Python."""
        (self._observed / "lines").write_text("")
        if isinstance(command, str):
            (self.folder / "train.py").write_text(command)
            command = [sys.executable, "train.py"]
        env = self.environment(hook, path) | variables
        result = subprocess.run(
            command, env=env, cwd=self.folder, capture_output=True, text=True, timeout=600
        )
        assert result.returncode == 0 or not check, result.stderr
        return result

    def lines(self):
        return [json.loads(line) for line in (self._observed / "lines").read_text().splitlines()]

    def steps(self):
        return [line for line in self.lines() if "seconds" in line]


def python_job(local_job, folder, script, python=sys.executable, **options):
    (folder / "train.py").write_text(script)
    return local_job([python, "train.py"], **options)


def ranks_of(report):
    workers = report.get("evidence", {}).get("workers", [])
    return {rank["rank"]: rank for worker in workers for rank in worker.get("ranks", [])}


def line_of(script, mark):
    (number,) = (number for number, line in enumerate(script.splitlines(), 1) if mark in line)
    return f"train.py:{number} in"

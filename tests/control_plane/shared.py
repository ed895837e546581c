"""One server for all the pytest workers of a run, started by the first that asks.

Workers come and go, so a process of its own keeps the server, until the run ends or is killed.
"""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from control_plane.server import Endpoint, Server

_RUN = "TENDER_TEST_RUN"


def begin_run():
    """Call in the main process, before workers start."""
    os.environ[_RUN] = f"{os.getpid()}:{tempfile.mkdtemp(prefix='tender-api-')}"


def end_run():
    _, folder = _this_run()
    (folder / "over").touch()
    with (folder / "kept").open("w") as kept:
        fcntl.flock(kept, fcntl.LOCK_EX)
    shutil.rmtree(folder, ignore_errors=True)


def shared_endpoint():
    _, folder = _this_run()
    with (folder / "starting").open("w") as starting:
        fcntl.flock(starting, fcntl.LOCK_EX)
        log = folder / "keeper.log"
        if not log.exists():
            with log.open("w") as errors:
                command = [sys.executable, "-m", __name__]
                subprocess.run(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, stderr=errors)
        assert (folder / "ready").exists(), f"the API server did not start:\n{log.read_text()}"
    return Endpoint(folder)


def _this_run():
    pid, folder = os.environ[_RUN].split(":", 1)
    return int(pid), Path(folder)


def _keep():
    pid, folder = _this_run()
    with (folder / "kept").open("w") as kept:
        fcntl.flock(kept, fcntl.LOCK_EX)
        with Server(folder):
            (folder / "ready").touch()
            os.close(1)  # Lets shared_endpoint() go on.
            while not (folder / "over").exists() and Path("/proc", str(pid)).exists():
                time.sleep(0.1)
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__" and os.fork() == 0:
    _keep()

"""Waiting on conditions, and finding ports."""

import contextlib
import random
import socket
import time
from pathlib import Path


def wait_for(condition, what, seconds=120):
    """Returns the first true result of `condition`. `what` names it in the failure, and may be a function."""
    deadline = time.monotonic() + seconds
    pause = 0.02
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return result


def free_port():
    """One below the kernel's own range, so that no outgoing connection takes it before its server starts."""
    lowest_automatic = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    while True:
        port = random.SystemRandom().randrange(lowest_automatic // 3, min(lowest_automatic, 29000))
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port

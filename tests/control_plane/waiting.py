"""Waiting on conditions, and finding and asking ports."""

import contextlib
import random
import socket
import time
import urllib.request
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


def get_text(port, path):
    """What a server on loopback answers, or None if it refuses or is not there."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://127.0.0.1:{port}{path}", timeout=10) as reply:
            return reply.read().decode()
    except OSError:
        return None


def free_port():
    """One below the kernel's own range, so that no outgoing connection takes it before its server starts."""
    lowest_automatic = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    while True:
        port = random.SystemRandom().randrange(lowest_automatic // 3, min(lowest_automatic, 29000))
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port

"""Holds a rank back until rank 0 listens.

PyTorch waits longer and longer between its tries to connect. A standby is there long before a rank 0 that
starts cold, and would miss it by up to half the time that it has waited.
"""

from __future__ import annotations

import _socket  # The module socket would put frames of its own above PyTorch's, which show that a rank waits.
import time
from datetime import timedelta
from typing import Any

from _tender import calls, channel, guard, imports

_LEAST_PAUSE_SECONDS = 0.01
_MOST_TRIES_A_SECOND = 2000  # Of all ranks together.
_SHARE_OF_TIMEOUT = 0.1  # PyTorch's own timeout starts only afterwards.


def install() -> None:
    imports.after("torch.distributed.rendezvous", _watch_stores)


def _watch_stores(module: Any) -> None:
    calls.precede(module, "_create_c10d_store", _await_listener)


@guard.harmless
def _await_listener(
    ip: str = "", port: int = 0, rank: int = 0, ranks: int = 1, timeout: timedelta = timedelta(0), *_: Any
) -> None:
    if rank == 0 or [ip, port] != channel.settings.get("master"):
        return
    deadline = time.monotonic() + timeout.total_seconds() * _SHARE_OF_TIMEOUT
    while time.monotonic() < deadline and not _listens(ip, port):
        time.sleep(max(_LEAST_PAUSE_SECONDS, ranks / _MOST_TRIES_A_SECOND))


def _listens(ip: str, port: int) -> bool:
    probe = _socket.socket(_socket.AF_INET6 if ":" in ip else _socket.AF_INET)
    try:
        probe.settimeout(1)
        return probe.connect_ex((ip, port)) == 0
    finally:
        probe.close()

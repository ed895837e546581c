"""Reads PyTorch's flight recorder: whether collectives complete, and which one does not."""

from __future__ import annotations

import functools
import json
import os
import sys
import time
from typing import Any

from _tender import calls, channel, guard, imports

_MARGIN_SECONDS = 30  # Ahead of the library's own timeout, which names a victim.
_SIZE = "TORCH_FR_BUFFER_SIZE"
# The readers of Gloo's recorder and of NCCL's, and how many entries each gets. An entry can keep a freed
# tensor's piece of the heap from being used again, so a long record of Gloo makes a rank grow by gigabytes.
# NCCL's tensors are not on the heap, and a rank may queue hundreds of its collectives.
_RECORDERS = {"_dump_fr_trace_json": 32, "_dump_nccl_trace_json": 2000}


def install() -> None:
    imports.after("torch.distributed.distributed_c10d", _record_groups)


def _record_groups(c10d: Any) -> None:
    calls.precede(c10d, "_new_process_group_helper", lambda *_: _start_recorders())


@functools.lru_cache(None)
@guard.harmless
def _start_recorders() -> None:
    """Both take their size from one variable, but each at its first use."""
    if _SIZE in os.environ or "TORCH_NCCL_TRACE_BUFFER_SIZE" in os.environ:
        return
    for name, read in _readers().items():
        os.putenv(_SIZE, str(_RECORDERS[name]))
        read(False, False)
        os.unsetenv(_SIZE)


class Collectives:
    def __init__(self) -> None:
        self.recorded = False
        self._status: list[Any] = []
        self._oldest: dict[str, Any] | None = None
        self._searched = False

    def have_moved(self) -> bool:
        status = [dump.get("pg_status") for dump in _dumps(entries=False)]
        self.recorded = any(status)
        if status == self._status:
            return False
        self._status, self._oldest, self._searched = status, None, False
        return self.recorded

    def pending(self) -> dict[str, Any]:
        """Describes the oldest one that has not completed, if there is one."""
        groups = [group for status in self._status for group in (status or {}).values()]
        behind = any(g.get("last_completed_collective") != g.get("last_enqueued_collective") for g in groups)
        if behind and not self._searched:
            self._searched = True  # The full record takes long to read.
            entries = [entry for dump in _dumps(entries=True) for entry in dump.get("entries", ())]
            self._oldest = min(filter(_is_open, entries), key=lambda e: e["time_created_ns"], default=None)
        entry = self._oldest
        if not entry:
            return {}
        name = entry["profiling_name"].partition(":")[2]
        sizes = entry.get("input_sizes")
        if name in ("all_reduce", "broadcast") and sizes:  # Every rank must give these the same size.
            name += f" of {sizes[0]}"
        timeout = entry.get("timeout_ms", 0) / 1000
        left = timeout - (time.time() - entry["time_created_ns"] / 1e9)
        expiring = timeout > 0 and left < min(_MARGIN_SECONDS, timeout / 5)
        return {"collective": name, "number": entry.get("collective_seq_id", 0), "expiring": expiring}


def _is_open(entry: dict[str, Any]) -> bool:
    return not entry.get("retired", True) and entry.get("state") != "completed"


def _readers() -> dict[str, Any]:
    native = sys.modules["torch._C._distributed_c10d"]
    return {name: getattr(native, name) for name in _RECORDERS if hasattr(native, name)}


def _dumps(entries: bool) -> list[dict[str, Any]]:
    return [json.loads(read(entries, entries)) for read in _readers().values()] if channel.group() else []

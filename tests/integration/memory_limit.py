"""A real memory limit for a command, in cgroup v1 or v2. Needs root."""

import contextlib
import os
import tempfile
from pathlib import Path

from control_plane.waiting import wait_for

CGROUPS = Path("/sys/fs/cgroup")


@contextlib.contextmanager
def memory_limit(size_bytes):
    """Yields the words to put before each command that is to share the limit."""
    if (CGROUPS / "memory").is_dir():
        lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
        own = CGROUPS / "memory" / next(path for _, name, path in lines if name == "memory").lstrip("/")
        parent, limit = own if own.is_dir() else CGROUPS / "memory", "memory.limit_in_bytes"
    else:
        # In v2, only the root may have both processes and limited children.
        parent, limit = CGROUPS, "memory.max"
    group = Path(tempfile.mkdtemp(prefix="tender-limit-", dir=parent))
    try:
        (group / limit).write_text(str(size_bytes))
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', group / "cgroup.procs"]
    finally:
        wait_for(lambda: not (group / "cgroup.procs").read_text(), lambda: f"the processes of {group} to end")
        group.rmdir()


def drop_from_cache(paths):
    """Cached pages stay charged to whoever read them first, and would slip past a limit."""
    for path in paths:
        with open(path, "rb") as file:
            os.fdatasync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

"""A disk that is as slow as network storage."""

import contextlib
import subprocess

from testbed.manifests import ROOT


@contextlib.contextmanager
def slow_disk(mount, write, latency="2ms"):
    """Mounts what `write` puts in a folder. Yields a function that makes it cold."""

    def script(*arguments):
        subprocess.run([ROOT / "hack/slow-disk.sh", *arguments], check=True)

    # In memory, since a million files take long to write and remove anywhere else.
    original = mount.with_name("original")
    original.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "nr_inodes=0,mode=755", "none", original], check=True)
    try:
        write(original)
        script("up", original, mount, latency)
    finally:
        subprocess.run(["umount", original], check=True)
    try:
        yield lambda: script("drop-caches", mount)
    finally:
        script("down", mount)

"""Small datasets of text, and what a job sees of them."""

import re
from pathlib import Path

from testbed.cluster import Cluster
from testbed.job import Job

CACHE = "/var/lib/tender/cache"
LIST_FILES = """find /data -type f | while read -r f; do echo "file $f=`cat "$f"`"; done"""


def fill(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def listing(folder: Path, under: str) -> dict[str, str]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {f"{under}/{path.relative_to(folder)}": path.read_text() for path in files}


def files_seen(job: Job, worker: int = 0) -> dict[str, str]:
    """What LIST_FILES printed, in the form of listing()."""
    return dict(re.findall(r"file /data/(.*)=(.*)", job.logs(worker)))


def cache_entries(cluster: Cluster, namespace: str) -> list[Path]:
    """On all nodes."""
    folders = [cluster.node_path(node, CACHE) / namespace for node in cluster.nodes]
    return [entry for folder in folders for entry in folder.glob("*-*")]

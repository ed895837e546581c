"""Debian's Prometheus and promtool."""

import fcntl
import json
import os
import shutil
import subprocess
import urllib.parse
from pathlib import Path

from control_plane.program import ROOT, Program
from control_plane.waiting import free_port, get_text

_UNPACK = 'source "$0" && apt-get download -qq "$DEBIAN_PROMETHEUS" && dpkg-deb --extract ./*.deb .'


def tool(name):
    """Unpacks the package on first use. Installing it would start a server on every address."""
    folder = Path(os.environ["TENDER_CACHE"]) / "prometheus"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            part = folder.with_suffix(".part")
            shutil.rmtree(part, ignore_errors=True)
            part.mkdir()
            subprocess.run(["bash", "-c", _UNPACK, ROOT / "hack/versions.sh"], cwd=part, check=True)
            part.rename(folder)
    return folder / "usr/bin" / name


def promtool(*arguments, stdin=None):
    result = subprocess.run([tool("promtool"), *arguments], input=stdin, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


class Prometheus(Program):
    """Scrapes one port on loopback and evaluates `rules`, each twice a second."""

    def __init__(self, folder, target_port, rules):
        self.port = free_port()
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(rules)],
            "scrape_configs": [
                {"job_name": "tender", "static_configs": [{"targets": [f"127.0.0.1:{target_port}"]}]}
            ],
        }
        (folder / "prometheus.yaml").write_text(json.dumps(config))
        super().__init__(
            tool("prometheus"),
            f"--config.file={folder}/prometheus.yaml",
            f"--storage.tsdb.path={folder}/data",
            f"--web.listen-address=127.0.0.1:{self.port}",
        )

    def query(self, expression):
        """The values of the matching series, or None while the server starts."""
        reply = get_text(self.port, "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
        return reply and [float(series["value"][1]) for series in json.loads(reply)["data"]["result"]]

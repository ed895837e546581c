"""Datasets from an S3 server that runs on the cluster."""

import json
import os
from pathlib import Path

from testbed import PYTHON_IMAGE, s3
from testbed.datasets import LIST_FILES, files_seen, fill, listing
from testbed.manifests import core_object

PORTS = range(8333, 8333 + s3.PORT_COUNT)


def serve(ns, files):
    """Starts a server whose bucket "datasets" holds the files. Returns its endpoint, and their folder."""
    ns.claim("tools", Path(os.environ["TENDER_TOOLS"]) / "bin", access_mode="ReadOnlyMany")
    folder = ns.claim("server").folder
    s3.write_identities(folder / "identities")
    server = {
        "name": "s3",
        "image": PYTHON_IMAGE,  # For its loader.
        "command": [
            "/tools/weed",
            *s3.server_arguments(Path("/tmp"), Path("/server/identities"), PORTS, "0.0.0.0"),
        ],
        "env": [
            {"name": k, "value": v} for k, v in s3.client_environment(f"http://127.0.0.1:{PORTS[0]}").items()
        ],
        "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in ("tools", "server")],
    }
    volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in ("tools", "server")]
    spec = {"containers": [server], "volumes": volumes, "terminationGracePeriodSeconds": 0}
    ns.create(core_object("Pod", "s3", spec=spec))
    pod = ns.pods()[0].wait_phase("Running")
    fill(folder / "bucket", files)
    # Its retries outlast the server's start.
    pod.exec("/tools/rclone", "copy", "--retries=60", "--retries-sleep=1s", "/server/bucket", ":s3:datasets")
    return f"http://{pod['status.podIP']}:{PORTS[0]}", folder / "bucket"


def test_a_url_is_staged_with_keys_that_the_worker_never_gets(ns):
    endpoint, bucket = serve(ns, {"train/a": "1", "train/deep/b": "22", "labels.txt": "cat"})
    ns.create(core_object("Secret", "keys", stringData=s3.KEYS))
    ns.create(core_object("Secret", "wrong", stringData=s3.KEYS | {"AWS_SECRET_ACCESS_KEY": "wrong"}))

    def dataset(name, path, secret="keys"):
        return {"name": name, "url": f"s3://datasets/{path}", "endpoint": endpoint, "secretName": secret}

    datasets = [dataset("train", "train"), dataset("labels", "labels.txt")]
    job = ns.shell_job(f"{LIST_FILES}; echo listed; sleep 600", datasets=datasets)
    refused = ns.shell_job("true", name="refused", datasets=[dataset("train", "train", secret="wrong")])

    job.wait_log("listed")
    assert files_seen(job) == listing(bucket / "train", under="train") | {"labels/labels.txt": "cat"}
    pod, secret = job.worker(), s3.KEYS["AWS_SECRET_ACCESS_KEY"]
    containers = pod["spec.initContainers"] + pod["spec.containers"]
    assert [c["name"] for c in containers if '"keys"' in json.dumps(c.get("envFrom"))] == [
        "stage-train",
        "stage-labels",
    ]
    assert all(secret not in str(process.environment) for process in pod.processes())
    left_behind = [file for file in (job.rank(0).root / "tender").rglob("*") if file.is_file()]
    assert all(secret.encode() not in file.read_bytes() for file in left_behind)

    assert "secretName" in refused.wait_for(phase="Failed", reason="DatasetUnreadable")["message"]

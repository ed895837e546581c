"""Three ways to run two workers of one rank each, behind one interface."""

import re
import time
from datetime import datetime
from pathlib import Path

from testbed.manifests import core_object, merge
from testbed.waiting import wait_until

SCRIPT = {"train.py": Path(__file__).with_name("train.py")}
ONE_THREAD = [{"name": "OMP_NUM_THREADS", "value": "1"}]
RESOURCES = {"requests": {"cpu": "250m"}}  # The same weight in the kernel's scheduler for all.


class Contender:
    def __init__(self, ns, labels, index_label):
        self.ns = ns
        self.lost_node = None  # Its logs cannot be read.
        self._labels = labels
        self._index_label = index_label

    def pods(self):
        placed = [pod for pod in self.ns.pods(self._labels) if pod.node not in (None, self.lost_node)]
        return [pod for pod in placed if not pod["metadata.deletionTimestamp"]]

    def worker(self, index):
        return next(pod for pod in self.pods() if pod["metadata.labels"][self._index_label] == str(index))

    def first_step_after(self, moment):
        """When the first step finished of an attempt that started after `moment`, by the log's own stamps."""

        def look():
            for pod in self.pods():
                started = False
                for line in pod.logs(
                    timestamps="true", sinceSeconds=int(time.time() - moment) + 2
                ).splitlines():
                    stamp, _, text = line.partition(" ")
                    at = datetime.fromisoformat(stamp).timestamp()
                    started |= at > moment and "starting attempt" in text
                    if started and re.search(r"step \d+\S* +loss", text):
                        return at
            return None

        return wait_until(look, "a step of a new attempt", timeout=300, interval=1)


def under_tender(ns, *layers, **spec):
    common = {"workers": 2, "env": ONE_THREAD, "checkpoint": {"claimName": ns.claim("checkpoints").name}}
    weight = {"template": {"spec": {"containers": [{"name": "worker", "resources": RESOURCES}]}}}
    ns.job(common, weight, *layers, **spec)
    return Contender(ns, "tender.dev/worker", "tender.dev/worker")


def built_in_trainer(ns, *layers):
    trainer = {"model": {"name": "mlp"}, "epochs": 10_000, "batchSize": 128}
    return under_tender(
        ns, *layers, datasets=[ns.fashion_mnist()], trainer=trainer, checkpoint={"everySteps": 200}
    )


def script_under_tender(ns, options=()):
    return under_tender(ns, ns.python(SCRIPT), command=["python", "train.py", *options])


def script_under_torchrun(ns, options=()):
    """An Indexed Job, set up to recover as fast as it can."""
    selector = {"job-name": "peer"}
    ns.create(
        core_object(
            "Service",
            "peer",
            spec={"clusterIP": "None", "selector": selector, "publishNotReadyAddresses": True},
        )
    )
    command = [
        "torchrun",
        "--nnodes=2",
        "--max-restarts=100",
        "--monitor-interval=0.1",
        "--rdzv-backend=c10d",
    ]
    command += ["--rdzv-endpoint=peer-0.peer:29400", "--rdzv-id=peer", "--local-addr=$(POD_IP)"]
    # By default it spends a minute on each try of the lost pod's address.
    command += ["--rdzv-conf=read_timeout=10", "train.py", *options]
    env = [
        *ONE_THREAD,
        # With a shared store, a restarted group reads the addresses of the dead one.
        {"name": "TORCH_DISABLE_SHARE_RDZV_TCP_STORE", "value": "1"},
        {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
    ]
    mount = {"name": "checkpoints", "mountPath": "/checkpoints"}
    spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
    pod = {
        "subdomain": "peer",
        "restartPolicy": "OnFailure",
        # By default torchrun waits a quarter of an hour for a rendezvous whose node has lost power.
        "securityContext": {"sysctls": [{"name": "net.ipv4.tcp_retries2", "value": "5"}]},
        # By default a pod stays on a lost node for five minutes.
        "tolerations": [
            {
                "key": f"node.kubernetes.io/{state}",
                "operator": "Exists",
                "effect": "NoExecute",
                "tolerationSeconds": 0,
            }
            for state in ("unreachable", "not-ready")
        ],
        "topologySpreadConstraints": [spread | {"labelSelector": {"matchLabels": selector}}],
        "containers": [
            {
                "name": "worker",
                "command": command,
                "env": env,
                "volumeMounts": [mount],
                "resources": RESOURCES,
            }
        ],
        "volumes": [
            {"name": "checkpoints", "persistentVolumeClaim": {"claimName": ns.claim("checkpoints").name}}
        ],
    }
    template = merge(ns.python(SCRIPT)["template"], {"spec": pod})
    spec = {
        "completionMode": "Indexed",
        "completions": 2,
        "parallelism": 2,
        "backoffLimit": 100,
        "template": template,
    }
    ns.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "peer"}, "spec": spec})
    return Contender(ns, "job-name=peer", "batch.kubernetes.io/job-completion-index")

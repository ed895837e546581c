"""Drives the local cluster for the end-to-end tests and the benchmarks. It must run as root."""

from testbed.api import ApiError, Json
from testbed.cluster import Cluster
from testbed.job import Job
from testbed.manifests import BUSYBOX_IMAGE, EXAMPLES, PYTHON_IMAGE, ROOT, dig, load_example, merge
from testbed.namespace import Claim, Namespace
from testbed.pod import Pod, Process
from testbed.waiting import wait_until

__all__ = [
    "BUSYBOX_IMAGE",
    "EXAMPLES",
    "PYTHON_IMAGE",
    "ROOT",
    "ApiError",
    "Claim",
    "Cluster",
    "Job",
    "Json",
    "Namespace",
    "Pod",
    "Process",
    "dig",
    "load_example",
    "merge",
    "wait_until",
]

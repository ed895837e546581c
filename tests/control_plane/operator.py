"""The operator as a process, with exactly the permissions that the chart gives it."""

import contextlib
import subprocess
import urllib.request

import yaml

from control_plane.api import ApiError
from control_plane.program import BUILD, ROOT, Program
from control_plane.waiting import free_port, wait_for

_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def jobs_of(namespace):
    return f"/apis/tender.dev/v1alpha1/namespaces/{namespace}/trainingjobs"


def pods_of(namespace):
    return f"/api/v1/namespaces/{namespace}/pods"


def job_manifest(name, workers, **more):
    return {
        "apiVersion": "tender.dev/v1alpha1",
        "kind": "TrainingJob",
        "metadata": {"name": name},
        "spec": {"workers": workers, "image": "localhost/train:1", "command": ["python", "train.py"], **more},
    }


class Installation:
    """The CRD, and a service account and a Lease name that no other installation on the server shares."""

    def __init__(self, server):
        self.server = server
        with contextlib.closing(server.connect()) as api:
            _define_jobs(api)
            self.namespace = api.new_namespace()
            self.name = f"{self.namespace}-operator"
            render = ["helm", "template", self.namespace, ROOT / "helm/tender", "--namespace", self.namespace]
            roles = subprocess.check_output([*render, "--show-only", "templates/rbac.yaml"], text=True)
            server.kubectl("create", "--validate=false", "-f", "-", stdin=roles)
            self.user = {"token": api.token_for(self.namespace, self.name)}

    def lease_flags(self, seconds):
        return [
            f"--lease-namespace={self.namespace}",
            f"--lease-name={self.name}",
            f"--lease-seconds={seconds}",
        ]


class Operator(Program):
    """Elects a leader only if the flags name a Lease."""

    def __init__(self, kubeconfig, *flags, probes=False):
        self.port = free_port() if probes else 0
        elect = any(flag.startswith("--lease-name=") for flag in flags)
        common = [
            f"--kubeconfig={kubeconfig}",
            f"--health-port={self.port}",
            f"--leader-elect={str(elect).lower()}",
        ]
        super().__init__(BUILD / "bin" / "tender-operator", *common, *flags)

    def answers(self, probe):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(f"http://127.0.0.1:{self.port}{probe}", timeout=10):
                return True
        except OSError:
            return False


def _define_jobs(api):
    try:
        api.create(_DEFINITIONS, yaml.safe_load((ROOT / "crds/trainingjob.yaml").read_text()))
    except ApiError as error:
        if error.status != 409:
            raise
    wait_for(lambda: api.find(jobs_of("default")), "the server to serve TrainingJobs")

"""The operator as a process, with exactly the permissions that the chart gives it."""

import contextlib
import subprocess

import yaml

from control_plane.api import ApiError
from control_plane.program import BUILD, ROOT, Program
from control_plane.waiting import free_port, get_text, wait_for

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
    """The CRD, and a service account and a Lease name that no other installation on the server shares.

    `values` are the chart's, as for `helm --set`.
    """

    def __init__(self, server, *values):
        self.server, self.values = server, values
        with contextlib.closing(server.connect()) as api:
            define(api, yaml.safe_load((ROOT / "crds/trainingjob.yaml").read_text()))
            self.namespace = api.new_namespace()
            self.name = f"{self.namespace}-operator"
            roles = yaml.safe_dump_all(self.render("rbac.yaml"))
            server.kubectl("create", "--validate=false", "-f", "-", stdin=roles)
            self.user = {"token": api.token_for(self.namespace, self.name)}

    def render(self, template, *values):
        """The objects of one of the chart's templates."""
        command = ["helm", "template", self.namespace, ROOT / "helm/tender", "--namespace", self.namespace]
        command += [f"--show-only=templates/{template}", *(f"--set={v}" for v in (*self.values, *values))]
        return list(filter(None, yaml.safe_load_all(subprocess.check_output(command, text=True))))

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
        return get_text(self.port, probe) is not None


def define(api, definition):
    """Creates a CRD unless it exists, and waits until it is served."""
    try:
        api.create(_DEFINITIONS, definition)
    except ApiError as error:
        if error.status != 409:
            raise
    spec = definition["spec"]
    path = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
    wait_for(lambda: api.find(path), f"the server to serve {path}")

"""`tender-operator test`, with the job and the rights that the chart gives it."""

import pytest
import yaml

from control_plane.operator import jobs_of
from control_plane.program import BUILD, Program
from control_plane.server import write_kubeconfig
from control_plane.waiting import wait_for


@pytest.fixture
def self_test(stage, server, tmp_path):
    installation = stage.installation
    *rights, pod = installation.render("tests/run-a-job.yaml", f"namespaces[0]={stage.namespace}")
    server.kubectl("apply", "--validate=false", "-f", "-", stdin=yaml.safe_dump_all(rights))
    user = {"token": stage.api.token_for(installation.namespace, pod["spec"]["serviceAccountName"])}
    config = write_kubeconfig(tmp_path / "config", server.cluster, user)
    [job] = [flag for flag in pod["spec"]["containers"][0]["args"] if flag.startswith("--job=")]
    command = [BUILD / "bin/tender-operator", f"--kubeconfig={config}", "test", "--host=127.0.0.1", job]
    return lambda *flags: stage.enter_context(Program(*command, *flags))


def test_it_fails_if_no_operator_answers(stage, self_test):
    test = self_test(f"--port={stage.dead_port()}", "--timeout-seconds=1")
    assert test.wait() == 1 and test.logged("is not ready: Connection refused")
    assert not stage.api.items(jobs_of(stage.namespace))


def test_it_fails_with_the_jobs_reason_and_leaves_the_job(stage, self_test):
    test = self_test(f"--port={stage.start_operator(probes=True).port}")
    [job] = wait_for(lambda: stage.api.items(jobs_of(stage.namespace)), "the test's job")
    path = f"{jobs_of(stage.namespace)}/{job['metadata']['name']}"
    stage.api.patch(path, {"spec": {"activeDeadlineSeconds": 1}})
    assert test.wait() == 1 and "is Failed, DeadlineExceeded" in test.logged("did not succeed")[0]
    assert stage.api.find(path)

"""The operator's metrics as a real Prometheus reads them, and the example alerts."""

import re

import yaml

from control_plane.program import ROOT
from control_plane.prometheus import Prometheus, promtool
from control_plane.proxy import Fault
from control_plane.waiting import get_text, wait_for

ALERTS = ROOT / "manifests/monitoring/alerts.yaml"


def names_in(text):
    return set(re.findall(r"tender_(?:job|operator)_[a-z_]+", text))


def test_prometheus_follows_a_job_from_its_start_to_its_deletion(stage, tmp_path):
    operator, job = stage.start_operator(probes=True), stage.job
    prometheus = stage.enter_context(Prometheus(tmp_path, operator.port, ALERTS))
    ours = f'namespace="{stage.namespace}", training_job="job"'

    def expect(expression, *values):
        wait_for(
            lambda: prometheus.query(expression) == list(values),
            lambda: f"{expression} to be {values}, not {prometheus.query(expression)}",
        )

    job.start()
    job.crash_a_rank()
    job.report(progress={"step": 40, "totalSteps": 100, "loss": "0.25", "samplesPerSecond": 512})
    expect(f'tender_job_phase{{{ours}, phase="Running"}}', 1)
    wanted = {"ready_workers": 2, "step": 40, "total_steps": 100, "loss": 0.25, "samples_per_second": 512}
    wanted |= {"attempt": 1, "failures_total": 1, "dataset_bytes": 4096, "dataset_staged_ratio": 1}
    for name, value in wanted.items():
        expect(f"tender_job_{name}{{{ours}}}", value)
    expect("tender_operator_leader", 1)
    expect('tender_operator_api_requests_total{verb="POST", code="201"} > bool 3', 1)
    expect("tender_operator_reconcile_duration_seconds_count / tender_operator_reconciles_total", 1)
    expect(f'tender_operator_build_info{{version="{(ROOT / "VERSION").read_text().strip()}"}}', 1)
    promtool("check", "metrics", stdin=get_text(operator.port, "/metrics"))

    job.report(progress={"step": 41, "loss": "nan"})
    expect(f'ALERTS{{{ours}, alertname="TrainingJobLossNotFinite"}}', 1)
    stage.api.delete(job.path)
    expect('count({__name__=~"tender_job_.*"})')
    expect("up", 1)


def test_failed_passes_and_lost_requests_are_counted(stage):
    stage.proxy.before = lambda call: Fault.DROP_REQUEST if call.is_write else None
    operator = stage.start_operator(probes=True)
    stage.job.apply()
    for series in (r"reconcile_errors_total", r'api_requests_total\{code="0",verb="PUT"\}'):
        counted = re.compile(rf"^tender_operator_{series} [1-9]", re.MULTILINE)
        wait_for(lambda counted=counted: counted.search(get_text(operator.port, "/metrics") or ""), series)


def test_only_the_leader_has_the_jobs(stage):
    lease = stage.installation.lease_flags(15)
    leader = stage.start_operator(*lease, probes=True)
    stage.job.apply()
    stage.job.wait_for_status(phase="Measuring")
    standby = stage.start_operator(*lease, probes=True)
    text = wait_for(lambda: get_text(standby.port, "/metrics"), "the standby")
    assert "\ntender_operator_leader 0" in text and "tender_job_" not in text
    assert leader.terminate() == 0
    text = wait_for(
        lambda: "tender_job_" in (now := get_text(standby.port, "/metrics")) and now, "the takeover"
    )
    assert "\ntender_operator_leader 1" in text
    assert standby.terminate() == 0


def test_the_example_alerts_pass_promtool():
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", ALERTS.with_name("alerts_test.yaml"))


def test_the_manual_lists_every_metric_and_the_alerts_use_no_other():
    served = names_in("".join(path.read_text() for path in (ROOT / "operator/metrics").glob("*.cc")))
    assert names_in((ROOT / "docs/metrics.md").read_text()) == served
    assert names_in(ALERTS.read_text()) <= served


def test_the_chart_can_point_the_prometheus_operator_at_its_service(installation):
    [deployment] = installation.render("operator.yaml")
    [service] = installation.render("metrics.yaml")
    pod = deployment["spec"]["template"]
    [port] = pod["spec"]["containers"][0]["ports"]
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert service["metadata"]["annotations"]["prometheus.io/port"] == str(port["containerPort"])

    values = [
        "serviceMonitor.enabled=true",
        "prometheusRule.enabled=true",
        "serviceMonitor.labels.release=ours",
    ]
    service, rules, monitor = installation.render("metrics.yaml", *(f"metrics.{value}" for value in values))
    assert "annotations" not in service["metadata"]
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    assert monitor["metadata"]["labels"]["release"] == "ours"
    assert rules["spec"] == yaml.safe_load(ALERTS.read_text())

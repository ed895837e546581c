"""Jobs of shell scripts that keep step with the test through files in their checkpoint folder."""

from testbed.job import Job
from testbed.waiting import wait_until

PRELUDE = """cd /checkpoints
await() { until [ -e "$1" ]; do sleep 0.2; done; }
progress() { echo "$1" >> "$TENDER_PROGRESS"; }
touch started.$TENDER_ATTEMPT.$RANK
"""


class ScriptedJob(Job):
    def __init__(self, ns, script, *layers, name="job", **spec):
        super().__init__(ns, name)
        self.folder = ns.claim(name).folder / name
        ns.shell_job(PRELUDE + script, {"checkpoint": {"claimName": name}}, *layers, name=name, **spec)

    def wait_files(self, *names):
        wait_until(lambda: all((self.folder / name).exists() for name in names), f"the files {names}")

    def wait_attempt(self, attempt, ranks):
        self.wait_files(*(f"started.{attempt}.{rank}" for rank in range(ranks)))

    def starts(self):
        """Every start of a rank so far, as "ATTEMPT.RANK"."""
        return sorted(path.name.removeprefix("started.") for path in self.folder.glob("started.*"))

    def touch(self, name):
        (self.folder / name).touch()

    def read(self, name):
        return (self.folder / name).read_text().strip()


def pod_spec(**fields):
    """A layer that sets fields of the workers' pod spec."""
    return {"template": {"spec": fields}}


def wait_event(job, reason):
    return wait_until(
        lambda: next((e for e in job.events() if e["reason"] == reason), None), f"event {reason}"
    )

"""Real agents on loopback, each PID 1 of its own namespace, with the test in the operator's place."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import tempfile
import urllib.request
import uuid
from pathlib import Path

from control_plane.waiting import free_port, wait_for

AGENT = Path(os.environ.get("TENDER_BUILD_DIR", Path(__file__).parents[2] / "build")) / "bin/tender-agent"

# Scripts run in the job's folder, and keep step with the test and each other through files there.
PRELUDE = """
await() { until [ -e "$1" ]; do sleep 0.02; done; }
progress() { printf '%s\\n' "$1" >> "$TENDER_PROGRESS"; }
"""

# OpenMP names a file there by the process's number, and aborts if another pod has just made that file.
OWN_SHARED_MEMORY = ["sh", "-c", 'mount -n -t tmpfs none /dev/shm && exec "$@"', "sh"]

REPORT_TOKEN = "only-the-operator-knows"


def shell(script):
    return ["busybox", "sh", "-c", PRELUDE + script]


def children_of(pid):
    found = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True)
    return [int(child) for child in found.stdout.split()]


class Agent:
    """One pod, with a loopback address of its own. Agents blame no node unless they are given one."""

    def __init__(self, job, worker, stdout=None, ip=None, node="", env=None, uid=None, **config):
        self.uid = uid or str(uuid.uuid4())
        self.ip = ip or next(job.addresses)
        self.folder = job.folder / f"pod-{self.uid}"
        self.shm = self.folder / "shm"
        self.shm.mkdir(parents=True)
        self.temporary = tempfile.TemporaryDirectory()  # Short, since it holds sockets.
        image = {"PATH": os.environ["PATH"], "SHM": str(self.shm), "TMPDIR": self.temporary.name}
        paths = {"rosterFile": "roster", "scratchDir": "run", "shmDir": "shm", "terminationFile": "report"}
        config = job.config_of(self) | {key: str(self.folder / name) for key, name in paths.items()} | config
        variables = {
            "TENDER_AGENT_CONFIG": json.dumps(config | {"worker": worker}),
            "TENDER_POD_UID": self.uid,
            "TENDER_POD_IP": self.ip,
            "TENDER_NODE": node,
        }
        with open(self.folder / "log", "wb") as log:
            self._container = subprocess.Popen(
                [
                    "unshare",
                    "--pid",
                    "--mount-proc",
                    "--kill-child",
                    *OWN_SHARED_MEMORY,
                    *job.enter_pod(self),
                    AGENT,
                    "run",
                    "--",
                    *job.command,
                ],
                env=image | job.env | (env or {}) | variables,
                cwd=job.folder,
                stdout=stdout or log,
                stderr=log,
            )

    @property
    def pid(self):
        return wait_for(lambda: children_of(self._container.pid), "the agent to start")[0]

    @property
    def running(self):
        return self._container.poll() is None

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def wait_log(self, text):
        wait_for(lambda: text in self.log(), lambda: f"{text!r} in:\n{self.log()[-4000:]}")

    def processes(self):
        return children_of(self.pid)

    def peak_mebibytes(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def signal(self, number):
        os.kill(self.pid, number)

    def set_roster(self, text):
        (self.folder / "roster.new").write_text(text)
        (self.folder / "roster.new").replace(self.folder / "roster")

    def wait_exit(self):
        """Returns the termination message."""
        wait_for(lambda: not self.running, lambda: f"the agent to exit. Its log:\n{self.log()[-4000:]}")
        report = json.loads((self.folder / "report").read_text())
        assert (self._container.returncode == 0) == (report["state"] == "Succeeded")
        return report

    def kill(self):
        """Takes every process of the pod with it, and leaves no report."""
        for pid in children_of(self._container.pid) if self.running else []:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
                self._container.wait()
        self._container.kill()
        self._container.wait()
        self.temporary.cleanup()


class LocalJob:
    """`command` is a list or a shell script. Keywords are the keys of a WorkerConfig."""

    def __init__(self, folder, command, restart=None, env=None, **config):
        self.folder = folder
        self.command = shell(command) if isinstance(command, str) else command
        self.restart = restart or {}
        self.env = env or {}
        ports = {"peerPort": free_port(), "reportPort": free_port(), "masterPort": free_port()}
        self.config = {"version": 1, "jobUID": str(uuid.uuid4()), "workers": 1} | ports | config
        self.config["reportToken"] = REPORT_TOKEN
        self.addresses = (f"127.0.{n // 250}.{n % 250 + 1}" for n in itertools.count())
        self.coordinator = None
        self.agents = []
        self._all_agents = []
        self._roster_number = 0

    def config_of(self, agent):
        return self.config

    def enter_pod(self, agent):
        """A command that goes before the agent's, in its namespaces."""
        return []

    def new_agent(self, worker, **options):
        self._all_agents.append(Agent(self, worker, **options))
        return self._all_agents[-1]

    def start(self, **options):
        self.agents = [self.new_agent(worker, **options) for worker in range(self.config["workers"])]
        self.issue_roster()
        return self

    def issue_roster(self, coordinator=0, **fields):
        """Returns its text. A place in `agents` may be empty."""
        self.coordinator = self.agents[coordinator]
        self._roster_number += 1
        roster = {
            "version": 1,
            "number": self._roster_number,
            "coordinatorIP": self.coordinator.ip,
            "coordinatorUID": self.coordinator.uid,
            "restart": self.restart,
            "members": [agent.uid if agent else "" for agent in self.agents],
        }
        text = json.dumps(roster | fields)
        for agent in filter(None, self.agents):
            agent.set_roster(text)
        return text

    def replace(self, worker, **roster):
        self.agents[worker] = self.new_agent(worker)
        self.issue_roster(**roster)

    def report(self, agent=None, token=REPORT_TOKEN):
        """Empty while the agent, by default the coordinator, does not answer."""
        ip = (agent or self.coordinator or self._all_agents[0]).ip
        request = urllib.request.Request(
            f"http://{ip}:{self.config['reportPort']}/report", headers={"Authorization": f"Bearer {token}"}
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with contextlib.suppress(OSError):
            return json.load(direct.open(request, timeout=10))
        return {}

    def wait_report(self, holds=bool, **fields):
        def look():
            report = self.report()
            return fields.items() <= report.items() and report and holds(report) and report

        return wait_for(look, lambda: f"a report with {fields}, not {self.report()}\n{self.log()[-4000:]}")

    def wait_files(self, *names):
        wait_for(
            lambda: all((self.folder / name).exists() for name in names), lambda: f"{names}\n{self.log()}"
        )

    def touch(self, name):
        (self.folder / name).touch()

    def lines(self, name):
        return (self.folder / name).read_text().splitlines()

    def log(self):
        return "".join(agent.log() for agent in self.agents if agent)

    def outcome(self, state):
        """Waits for all agents to exit with one report in that state, and returns it."""
        reports = [agent.wait_exit() | {"podUID": ""} for agent in self.agents if agent]
        assert reports[0]["state"] == state, f"{reports[0]}\n{self.log()[-4000:]}"
        assert all(report == reports[0] for report in reports)
        return reports[0]

    def close(self):
        for agent in self._all_agents:
            agent.kill()

"""Garbage and floods harm neither the job nor the agent's memory."""

import contextlib
import json
import os
import random
import socket

from control_plane.waiting import wait_for

MAX_MEBIBYTES = 20


def assert_unharmed(job):
    assert job.agents[0].peak_mebibytes() < MAX_MEBIBYTES
    job.touch("finish")
    report = job.outcome("Succeeded")
    assert report["attempt"] == 0
    return report


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=30)


def reply_to(port, payload):
    """Everything that comes back before the agent closes the connection."""
    with connect(port) as client, contextlib.suppress(ConnectionError):
        client.sendall(payload)
        return client.makefile("rb").read()
    return b""


def test_garbage_on_both_ports(local_job):
    job = local_job("await finish", workers=2).start()
    job.wait_report(state="Running")
    uid = job.agents[0].uid
    status = {"version": 1, "coordinatorUID": uid, "podUID": uid, "graceMs": 0}
    claims = [status | {"worker": worker} for worker in (0, 1, -1, 2**31 - 1, "x")]
    payloads = [random.Random(1).randbytes(1 << 20), b"x" * (32 << 20), b"[" * 100_000 + b"\n"]
    payloads += [b"[" + b"{}," * 40_000 + b"{}]\n", *(json.dumps(claim).encode() + b"\n" for claim in claims)]
    for payload in payloads:
        assert reply_to(job.config["peerPort"], payload) == b""
        assert b"200 OK" not in reply_to(job.config["reportPort"], payload + b"\r\n\r\n")
    other = f"GET /other HTTP/1.1\r\nAuthorization: Bearer {job.config['reportToken']}\r\n\r\n"
    assert b" 404 " in reply_to(job.config["reportPort"], other.encode())
    assert b" 405 " in reply_to(job.config["reportPort"], b"PUT /report HTTP/1.1\r\n\r\n")
    assert_unharmed(job)


def test_idle_connections_keep_out_neither_a_member_nor_the_operator(local_job, exit_stack):
    job = local_job("await finish", workers=2)
    job.agents = [job.new_agent(0)]
    job.issue_roster()
    job.wait_report(reason="WaitingForWorkers")
    for _ in range(300):
        exit_stack.enter_context(connect(job.config["peerPort"])).sendall(b"x" * 100_000)
        exit_stack.enter_context(connect(job.config["reportPort"])).sendall(b"GET /rep")
    job.agents.append(job.new_agent(1))
    job.issue_roster()
    job.wait_report(state="Running")
    assert len(os.listdir(f"/proc/{job.agents[0].pid}/fd")) < 128
    assert_unharmed(job)


def test_a_bad_roster_is_passed_over(local_job):
    job = local_job("await finish").start()
    job.wait_report(state="Running")
    job.agents[0].set_roster('{"version": 1, "number": "two"}')
    job.agents[0].wait_log("number must be a whole number")
    assert_unharmed(job)


def test_a_flood_in_the_progress_file(local_job):
    script = """
        head -c 40000000 /dev/zero >> $TENDER_PROGRESS; head -c 4000000 /dev/urandom >> $TENDER_PROGRESS
        yes '{"step": 1, "checkpoint": "x"}' | head -c 40000000 >> $TENDER_PROGRESS; progress ''
        progress '{"step": "one"}'; progress '[1]'; progress '{"step": 1e99}'
        progress '{"step": 7, "loss": NaN}'
        await finish
    """
    job = local_job(script).start()
    job.wait_report(lambda report: report.get("progress") == {"step": 7, "loss": "nan"})
    file = job.agents[0].folder / "run/0-progress.jsonl"
    wait_for(lambda: file.stat().st_blocks * 512 < 2 << 20, "the disk space to be freed")
    assert_unharmed(job)


def test_a_progress_file_that_can_have_no_holes_is_emptied_and_read_on(local_job):
    script = """
        head -c 2000000 /dev/zero >> $TENDER_PROGRESS
        until [ `wc -c < $TENDER_PROGRESS` -lt 1000000 ]; do sleep 0.02; done
        progress ''; progress '{"step": 7}'; await finish
    """
    job = local_job(script)
    on_ramfs = 'mkdir "$0" && mount -n -t ramfs none "$0" && exec "$@"'
    job.enter_pod = lambda agent: ["sh", "-c", on_ramfs, agent.folder / "run"]
    job.start().wait_report(lambda report: report.get("progress") == {"step": 7})
    assert_unharmed(job)


def test_a_flood_of_output_arrives_in_full(local_job):
    script = """
        head -c 10000000 /dev/zero | tr '\\0' x; yes '' | head -n 500000; yes 'step 1' | head -n 200000
        touch flooded.$RANK; await finish
    """
    job = local_job(script, processes=4, progressPattern=r"(x+x+)+y|step (?P<step>\d+)").start()
    job.wait_files(*(f"flooded.{rank}" for rank in range(4)))
    assert_unharmed(job)
    lines = [line for line in job.log().splitlines() if line.startswith("[rank 2] ")]
    assert sum(line.count("x") for line in lines) == 10_000_000
    assert max(map(len, lines)) == len("[rank 2] ") + 65536
    assert lines.count("[rank 2] step 1") == 200_000
    (job.agents[0].folder / "log").unlink()


def test_a_stalled_log_holds_up_the_ranks_but_not_the_agent(local_job):
    script = (
        "[ $TENDER_ATTEMPT = 0 ] || { await finish; exit; }; [ $RANK = 0 ] && exec yes; await die; exit 1"
    )
    outlet, inlet = os.pipe()
    job = local_job(script, processes=2).start(stdout=inlet)
    os.close(inlet)
    assert os.read(outlet, 11) == b"[rank 0] y\n"
    job.touch("die")
    job.wait_report(state="Running", attempt=1)
    assert job.agents[0].peak_mebibytes() < MAX_MEBIBYTES
    job.touch("finish")
    os.close(outlet)
    job.outcome("Succeeded")

"""Each verdict, from a job that really has the ailment."""

import re

import pytest

from testbed import ailments, dig
from testbed.ailments import NO_ALARM, alarms, change, favoured, verdict, with_resources

pytestmark = pytest.mark.calm


def message_of(job, expected):
    """Waits for the verdict, which must be the job's first, and returns its message."""
    status = job.wait(lambda status: verdict(status) not in NO_ALARM, "a verdict")
    assert verdict(status) == expected, status["bottleneck"]
    assert re.search(rf"Running .* {expected} ", job.namespace.kubectl("get", "tj"))
    job.wait(lambda _: alarms(job) == [expected], "its event")
    return status["bottleneck"]["message"]


def assert_clears(job):
    """The verdict is reset by any restart, so this waits for the new attempt to be examined and acquitted."""
    before = alarms(job)
    job.wait(lambda status: "not holding it up" in dig(status, "bottleneck.message", ""), "an acquittal")
    assert alarms(job) == before


def test_data_beyond_a_hand_set_limit_is_memory_pressure(ns):
    with ailments.too_little_memory(ns) as job:
        message = message_of(job, "MemoryPressure")
        assert f"Worker 0 on {job.worker().node} re-read " in message
        assert "Its data needs 768.2Mi and it has 512Mi" in message
        assert 5 < int(re.search(r"(\d+)% of the data is in memory", message)[1]) < 67
        assert "Remove the worker's memory from spec.template" in message
        change(job, with_resources(limits=None))
        assert_clears(favoured(job))


def test_unstaged_data_on_a_slow_disk_is_slow_storage(ns):
    with ailments.unstaged_data(ns) as job:
        message = message_of(job, "SlowStorage")
        assert "Dataset rows is read from its source" in message and "Set its staging to Auto" in message
        change(job, {"datasets": [{"name": "rows", "staging": "Auto"}], "memory": {"datasets": "Auto"}})
        assert_clears(favoured(job))


def test_healthy_run_raises_no_alarm_in_start_up_saves_or_evaluation(ns):
    with ailments.healthy_with_pauses(ns) as job:
        since = job.wait(lambda status: verdict(status) == "None", "None")["bottleneck"]["since"]
        status = job.wait_step(390)  # Past two saves and an evaluation, and longer than a verdict takes.
        assert (verdict(status), status["bottleneck"]["since"], alarms(job)) == ("None", since, [])
        assert [worker["node"] for worker in status["workers"]] == [job.worker(i).node for i in (0, 1)]
        assert all(worker["phasePercent"]["forward"] > 50 for worker in status["workers"])
        assert status["progress"]["samplesPerSecond"] > 0 and float(status["progress"]["loss"]) >= 0


def test_half_speed_after_a_restart_is_slower_since_resume(ns):
    with ailments.slow_after_restart(ns) as job:
        message = message_of(job, "SlowerSinceResume")
        now, before = map(
            float, re.search(r"([\d.]+) ms in attempt 1.* ([\d.]+) ms in attempt 0", message).groups()
        )
        assert now > 160 and before > 80

        # It was killed some 60 steps of 80 ms after its checkpoint, and took 4 s to load that.
        goodput = job["goodput"]
        assert (
            goodput["redoneSeconds"] >= 3
            and goodput["restartSeconds"] >= 2
            and goodput["startupSeconds"] >= 1
        )
        seconds = sum(value for key, value in goodput.items() if key != "percent")
        assert goodput["percent"] == pytest.approx(100 * goodput["trainingSeconds"] / seconds, abs=5)


def test_steps_that_grow_steadily_are_slowing(ns):
    with ailments.slowing_down(ns) as job:
        assert "A step has grown from" in message_of(job, "Slowing")


def test_a_slow_transform_on_every_rank_is_data_loading(ns):
    with ailments.slow_transform(ns) as job:
        assert "wait for their next batch" in message_of(job, "DataLoading")


def test_one_slow_rank_is_named_and_not_those_that_wait_for_it(ns):
    with ailments.slow_rank(ns) as job:
        message = message_of(job, "Straggler")
        assert message.startswith(f"Rank 1 (worker 1 on {job.worker(1).node}) holds up the others")
        assert "in the forward pass" in message


def test_a_slow_link_is_communication(ns):
    with ailments.slow_link(ns) as job:
        assert job.worker(0).node != job.worker(1).node
        message = message_of(job, "Communication")
        assert 1 < float(re.search(r"sends ([\d.]+)Mi/s", message)[1]) < 4


def test_a_program_that_reports_nothing_is_unknown(ns):
    job = ns.shell_job("sleep 600")
    status = job.wait(lambda status: "not holding it up" in dig(status, "bottleneck.message", ""), "evidence")
    assert verdict(status) == "Unknown" and "tender.watch" in status["bottleneck"]["message"]


@pytest.mark.exclusive
def test_a_tight_cpu_limit_starves_the_job(ns):
    with ailments.tight_cpu_limit(ns) as job:
        assert "throttled by its CPU limit of 0.2" in message_of(job, "CPUStarved")
        change(job, with_resources(limits=None))
        assert_clears(job)


@pytest.mark.exclusive
def test_a_busy_neighbour_starves_the_job(ns):
    with ailments.busy_neighbour(ns) as job:
        assert "Busy neighbours" in message_of(job, "CPUStarved")
        change(job, with_resources(requests={"cpu": "1500m"}))
        assert_clears(job)

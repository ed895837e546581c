"""The cache's limits, as staging and the sweeper keep them."""

import os
import shutil
import subprocess
import time

import pytest

from staging_rig import MIB, Rig, contents, fill


@pytest.fixture
def rig():
    with Rig(disk_bytes=64 * MIB) as made:
        yield made


def staged(rig, name, size=MIB, **options):
    dataset = rig.dataset(name, {"file": size}, **options)
    if not dataset.cache_dir.exists():
        dataset.cache_dir.mkdir()
        rig.sweep()
    dataset.stage().result()
    return dataset


def survivors(*datasets):
    return [dataset.entry.exists() for dataset in datasets]


def test_the_sweeper_evicts_the_longest_idle_first_across_namespaces(rig):
    recent = staged(rig, "a").leave_idle(hours=1)
    oldest = staged(rig, "b", namespace="other").leave_idle(hours=9)
    older = staged(rig, "c", user=1234).leave_idle(hours=5)
    rig.sweep(max_bytes=3 * MIB)
    assert survivors(recent, older, oldest) == [True, True, True]
    rig.sweep(max_bytes=2 * MIB)
    assert survivors(recent, older, oldest) == [True, True, False]
    rig.sweep(max_bytes=MIB)
    assert survivors(recent, older, oldest) == [True, False, False]


def test_the_sweeper_keeps_the_disk_out_of_pressure(rig):
    old, new = (staged(rig, f"{hours}", 10 * MIB).leave_idle(hours) for hours in (2, 1))
    fill(rig.disk, {"images": 25 * MIB})
    rig.sweep(min_free_percent=30)
    assert survivors(old, new) == [False, True]
    usage = shutil.disk_usage(rig.disk)
    assert usage.free >= 0.3 * usage.total


def test_inodes_are_kept_free_like_bytes(rig):
    def empty_files(name, percent):
        return rig.dataset(name, {str(i): 0 for i in range(os.statvfs(rig.disk).f_files * percent // 100)})

    rig.sweep(min_free_percent=95)
    old = empty_files("old", 3)
    old.stage().result()
    new = empty_files("new", 3)
    assert "inodes" in new.stage().failure("NoRoomToStage")
    old.leave_idle(hours=1)
    new.stage().result()
    assert survivors(old, new) == [False, True]


def test_locked_and_pinned_entries_stay_until_released(rig):
    running, pulling = staged(rig, "a").leave_idle(hours=9), staged(rig, "b")
    with running.locked():
        assert "in use" in rig.sweep(max_bytes=1)
    assert survivors(running, pulling) == [True, True]

    os.utime(next((pulling.entry / "pins").iterdir()), (1, 1))
    rig.sweep(max_bytes=1)
    assert survivors(running, pulling) == [False, False]


def test_a_pod_keeps_its_first_dataset_while_it_stages_the_next(rig):
    first, pod = rig.dataset("a", {"file": MIB}), {"TENDER_POD_UID": "slow"}
    rig.sweep(max_bytes=MIB)
    first.stage(environment=pod).result()
    os.utime(first.entry / "pins/slow", (1, 1))
    rig.dataset("b", {"file": MIB}).stage(environment=pod).failure("NoRoomToStage")
    assert first.is_complete()
    assert os.listdir(first.entry / "pins") == [], "a pod that has failed needs no pin"


def test_a_namespace_that_begins_with_a_compile_cache_is_swept_and_open_to_all_users(rig):
    compiled = rig.cache / "team/.compiled"
    compiled.mkdir()
    idle = staged(rig, "idle").leave_idle(hours=1)
    rig.sweep(max_bytes=1)
    assert survivors(idle) == [False]
    assert compiled.stat().st_mode & 0o7777 == 0o1777


def test_files_shared_by_two_versions_count_once(rig):
    old = staged(rig, "set", 4 * MIB).leave_idle(hours=1)
    rig.sweep(max_bytes=5 * MIB)
    new = rig.dataset("set", {"more": MIB})
    assert new.stage().copied() == MIB
    rig.sweep(max_bytes=5 * MIB)
    assert survivors(old, new) == [True, True]


def test_staging_evicts_just_enough(rig):
    old, new = (staged(rig, f"{hours}").leave_idle(hours) for hours in (2, 1))
    rig.sweep(max_bytes=2 * MIB)
    assert survivors(old, new, staged(rig, "next")) == [False, True, True]


def test_staging_that_cannot_fit_says_why_and_evicts_nothing(rig):
    idle = staged(rig, "idle").leave_idle(hours=1)
    rig.sweep(max_bytes=2 * MIB)
    message = rig.dataset("big", {"file": 3 * MIB}).stage().failure("NoRoomToStage")
    assert "needs 3Mi" in message and "limit of 2Mi" in message
    rig.sweep(min_free_percent=90)
    assert "90% of which must stay free" in rig.dataset("big", {"more": 9 * MIB}).stage().failure(
        "NoRoomToStage"
    )
    assert idle.is_complete()


def test_a_scratch_volume_that_is_too_small_is_refused_before_any_copying(rig):
    dataset = rig.dataset("set", {"file": 54 * MIB})  # It would fit, but bring disk pressure.
    assert "scratch volume" in dataset.stage(node_cache=False).failure("NoRoomToStage")
    assert contents(dataset.data) == {}


def test_room_that_was_promised_is_not_given_twice(rig):
    rig.sweep(max_bytes=3 * MIB)
    first = rig.dataset("a", {"file": 2 * MIB})
    copying = first.stage(inject="pread64:signal=STOP", only_path=rig.claim / "a/file").wait_stopped()
    second = rig.dataset("b", {"file": 2 * MIB})
    second.stage().failure("NoRoomToStage")
    copying.kill()
    assert second.stage().copied() == 2 * MIB


@pytest.mark.parametrize("owner", [{"namespace": "other"}, {"user": 4321}])
def test_the_sweeper_makes_room_that_staging_cannot(rig, owner):
    theirs = staged(rig, "theirs", **owner).leave_idle(hours=9)
    ours = staged(rig, "ours", user=1234).leave_idle(hours=1)
    rig.sweep(max_bytes=2 * MIB)
    run = rig.dataset("next", {"file": MIB}, user=1234).stage().wait_log("waiting for the node's sweeper")
    rig.sweep(max_bytes=2 * MIB)
    assert run.copied() == MIB
    assert survivors(theirs, ours) == [False, True]


def test_an_eviction_that_takes_its_time_costs_no_second_entry(rig):
    theirs = staged(rig, "theirs", user=4321).leave_idle(hours=9)
    ours = staged(rig, "ours", user=1234).leave_idle(hours=1)
    rig.sweep(max_bytes=2 * MIB)
    first = rig.dataset("next", {"file": MIB}, user=1234).stage().wait_log("waiting for the node's sweeper")
    halfway = {"inject": "fsync:signal=STOP", "only_path": theirs.entry}
    sweeper = rig.start_sweeper("--once", max_bytes=2 * MIB, **halfway).wait_stopped()
    time.sleep(1)  # Staging plans ten times in this, and is to do nothing.
    sweeper.resume()
    assert first.copied() == MIB
    assert survivors(theirs, ours) == [False, True]


def test_a_namespace_learns_no_names_from_another(rig):
    theirs = staged(rig, "theirs", namespace="other")
    rig.sweep()
    budget = (rig.cache / "team/budget").read_text()
    assert str(MIB) in budget
    assert "other" not in budget and theirs.measurement["fingerprint"] not in budget


def test_staging_waits_for_a_new_node_to_be_prepared(rig):
    shutil.rmtree(rig.cache)
    (rig.cache / "team").mkdir(parents=True)
    run = rig.dataset("set", {"a": 1}, user=1234).stage().wait_log("to prepare the cache")
    rig.sweep()
    assert run.copied() == 1


def test_root_stages_without_any_sweeper(rig):
    (rig.cache / "team/budget").unlink()
    run = rig.dataset("set", {"a": 1}).stage()
    assert run.copied() == 1
    assert "no sweeper" in run.log()


def test_the_sweeper_removes_what_was_abandoned_half_way(rig):
    complete = staged(rig, "complete").leave_idle(hours=99)
    partial = [rig.dataset(name, {"file": 1}) for name in ("abandoned", "recent")]
    for dataset, hours in zip(partial, (25, 1), strict=True):
        assert dataset.stage(inject="syncfs:signal=KILL").was_killed()
        dataset.leave_idle(hours)
    rig.sweep()
    assert survivors(complete, *partial) == [True, False, True]


def test_the_sweeper_touches_nothing_that_is_not_its_own(rig):
    others = {"models/weights": MIB, "team/notes/a": 1, "file": 1}
    fill(rig.cache, others)
    rig.sweep(max_bytes=1, min_free_percent=100)
    assert all((rig.cache / name).exists() for name in others)
    assert os.listdir(rig.cache / "models") == ["weights"]
    assert (rig.cache / "models").stat().st_mode & 0o7777 == 0o755


def test_the_sweeper_refuses_a_limit_that_makes_no_sense(rig):
    command = [rig.agent, "sweep", "--once", "--dir", rig.cache, "--min-free-percent=101"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode != 0
    assert "--min-free-percent" in result.stderr

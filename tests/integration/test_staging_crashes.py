"""Staging and eviction, killed before each system call that changes the disk."""

import itertools
import json
import shutil

import pytest

from staging_rig import MIB, Rig, contents, fill

STAGING_CALLS = (
    "mkdir mkdirat openat flock write pwrite64 linkat unlink unlinkat utimensat syncfs fsync rename"
)


@pytest.fixture
def rig():
    with Rig() as made:
        yield made


def whole_bytes(dataset, source):
    """Of the files that have their source's time, each of which must have its content too."""
    total = 0
    for copy in (path for path in dataset.data.rglob("*") if path.is_file()):
        original = source / copy.relative_to(dataset.data)
        if copy.stat().st_mtime_ns == original.stat().st_mtime_ns:
            assert copy.read_bytes() == original.read_bytes()
            total += copy.stat().st_size
    return total


@pytest.mark.parametrize("call", STAGING_CALLS.split())
def test_staging_converges_after_a_kill_at_any_step(rig, call):
    older = rig.dataset("set", {"same/a": 5000, "changed": 10})
    older.stage().result()
    kept = contents(older.data)
    dataset = rig.dataset("set", {"changed": 20, "new/b": 5000, "empty": 0, "large": 8 * MIB})
    wanted = contents(rig.claim / "set")

    for step in itertools.count(1):
        if not dataset.stage(inject=f"{call}:signal=KILL:when={step}").was_killed():
            break
        assert not dataset.is_complete() or contents(dataset.data) == wanted
        missing = dataset.measurement["bytes"] - whole_bytes(dataset, rig.claim / "set")
        assert dataset.stage().copied() <= missing
        assert dataset.is_complete()
        assert contents(dataset.data) == wanted
        shutil.rmtree(dataset.entry)
    assert step > 1, f"staging no longer calls {call}"
    assert contents(older.data) == kept


@pytest.mark.parametrize("call", ["rename", "fsync", "unlinkat"])
def test_an_eviction_killed_at_any_step_leaves_nothing_that_passes_for_whole(rig, call):
    dataset = rig.dataset("set", {"a/b": 5000, "c": 5000})
    wanted = contents(rig.claim / "set")
    for step in itertools.count(1):
        rig.sweep()
        dataset.stage().result()
        assert contents(dataset.data) == wanted
        dataset.leave_idle(hours=1)
        if not rig.start_sweeper(
            "--once", max_bytes=1, inject=f"{call}:signal=KILL:when={step}"
        ).was_killed():
            break
        assert not dataset.is_complete() or contents(dataset.data) == wanted
    assert step > 1, f"eviction no longer calls {call}"
    assert not dataset.entry.exists()


def test_a_large_file_resumes_within_each_of_its_pieces(rig):
    dataset = rig.dataset("set", {"large": 100 * MIB})
    assert dataset.stage(inject="pread64:signal=KILL:when=31", only_path=rig.claim / "set/large").was_killed()
    assert 40 * MIB <= dataset.stage().copied() <= 70 * MIB
    assert contents(dataset.data) == contents(rig.claim / "set")


def test_unsynced_files_are_not_trusted_after_the_node_restarts(rig):
    dataset = rig.dataset("set", {"a": 5000})
    assert dataset.stage(inject="syncfs:signal=KILL").was_killed()
    record = json.loads((dataset.entry / "partial").read_text())
    (dataset.entry / "partial").write_text(json.dumps(record | {"bootID": "an earlier boot"}))
    assert rig.dataset("set", {"b": 1}).stage().copied() == 5001

    (rig.claim / "set/b").unlink()
    shutil.rmtree(next(entry for entry in dataset.cache_dir.glob("*-*") if entry != dataset.entry))
    assert dataset.stage().copied() == 5000


def test_nothing_is_trusted_after_the_disk_failed_to_write(rig):
    dataset = rig.dataset("set", {"a": 5000})
    dataset.stage(inject="syncfs:error=EIO").failure("StagingFailed")
    assert dataset.stage().copied() == 5000


def test_a_damaged_marker_is_mended_without_touching_the_files(rig):
    dataset = rig.dataset("set", {"a": 5000})
    dataset.stage().result()
    (dataset.entry / "complete").write_text("{")
    assert dataset.stage().copied() == 0
    assert json.loads((dataset.entry / "complete").read_text())["bytes"] == 5000


def test_an_entry_that_the_kubelet_created_empty_is_filled(rig):
    dataset = rig.dataset("set", {"a": b"text"}, user=1234)
    for folder in (dataset.entry, dataset.data):
        folder.mkdir()
        folder.chmod(0o1777)
    dataset.stage().result()
    assert contents(dataset.data) == {"a": b"text"}


def test_a_disk_that_fills_meanwhile_gives_no_room_and_then_costs_only_the_rest():
    with Rig(disk_bytes=32 * MIB) as rig:
        dataset = rig.dataset("set", {"large": 20 * MIB})
        run = dataset.stage(inject="pread64:signal=STOP:when=5", only_path=rig.claim / "set/large")
        run.wait_stopped()
        fill(rig.disk, {"somebody-elses": 20 * MIB})
        assert "No space left" in run.resume().failure("NoRoomToStage")
        assert not dataset.is_complete()

        (rig.disk / "somebody-elses").unlink()
        assert dataset.stage().copied() <= 16 * MIB
        assert contents(dataset.data) == contents(rig.claim / "set")


def test_sigterm_ends_staging_at_once(rig):
    dataset = rig.dataset("set", {"a": 1})
    stopped = dataset.stage(inject="syncfs:signal=STOP").wait_stopped()
    waiting = dataset.stage().wait_log("another pod is staging")
    waiting.process.terminate()
    assert waiting.process.wait(timeout=60) == 143
    assert stopped.resume().copied() == 1

"""Checkpoints in a bucket: real agents, rclone and servers."""

import contextlib
import io
import json
import signal
import zipfile

import pytest

from bucket_job import BucketFolder, BucketJob
from control_plane.waiting import wait_for
from testbed import web

# Waits for all ranks.
BARRIER = "meet() { touch $1.$RANK; for r in $(seq 0 $((WORLD_SIZE-1))); do await $1.$r; done; }\n"
TELL = 'echo "${TENDER_RESUME_FROM##*/} $(cat $TENDER_RESUME_FROM </dev/null)" > resumed.$RANK\n'


@pytest.fixture
def bucket(s3_store, exit_stack):
    return BucketFolder(s3_store, exit_stack)


@pytest.fixture
def bucket_job(tmp_path, exit_stack, request):
    def make(script, bucket=None, pattern="model_*.pt", checkpoint=None, folder="job", **options):
        job = BucketJob(
            tmp_path / folder,
            BARRIER + script,
            bucket or request.getfixturevalue("bucket"),
            checkpoint={"pattern": pattern} | (checkpoint or {}),
            **options,
        )
        return exit_stack.enter_context(contextlib.closing(job)).start()

    return make


def refusal(status, code):
    return web.Reply(status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode())


def test_new_pods_resume_from_what_rank_0_saved_and_the_bucket_reads_like_the_folder(
    bucket_job, store, exit_stack
):
    bucket = BucketFolder(store, exit_stack)
    script = f"""
        if [ -z "$TENDER_RESUME_FROM" ]; then
          [ $RANK = 1 ] || {{ echo one > saves/last.pt; echo first >> saves/train.log; }}
          [ $RANK = 1 ] || {{ mkdir saves/"a b"; echo 1 > saves/"a b"/é; }}
          train_until never
        fi
        {TELL}
        [ $RANK = 1 ] || {{ echo two > saves/last.pt; echo second >> saves/train.log; }}
    """
    job = bucket_job(script, bucket, pattern="last.pt", workers=2)
    job.wait_stored("last.pt")
    job.lose(0)
    job.wait_end("Succeeded")
    assert job.lines("resumed.0") == job.lines("resumed.1") == ["last.pt one"]
    assert bucket.names() == {"last.pt", "train.log", "a b/é"}
    assert (bucket.read("last.pt"), bucket.read("train.log")) == ("two\n", "first\nsecond\n")
    own = {name for name in bucket.all_names() - bucket.names() if not name.startswith(".tender-logs/")}
    assert own == {".tender-owner.json", ".tender-files/2.json"}


def test_what_was_saved_just_before_a_crash_or_a_stop_is_kept(bucket_job, bucket):
    script = f"""
        {TELL}
        case $TENDER_ATTEMPT in
          0) [ $RANK = 1 ] && await never; echo crash > saves/model_1.pt; exit 1;;
          1) trap '[ $RANK = 0 ] || echo stop > saves/model_2.pt; exit 143' TERM; meet ready; await never;;
        esac
    """
    job = bucket_job(script, workers=2)
    job.wait_files("ready.0", "ready.1")
    assert job.lines("resumed.1") == ["model_1.pt crash"]
    job.agents[1].signal(signal.SIGTERM)
    job.agents[1].wait_exit()
    assert bucket.names() == {"model_1.pt", "model_2.pt"}
    job.lose(1)
    job.wait_end("Succeeded")
    assert job.lines("resumed.0") == job.lines("resumed.1") == ["model_2.pt stop"]


def test_a_folder_that_rank_0_renames_or_deletes_is_so_for_every_worker(bucket_job, bucket):
    script = """
        for n in 1 2 3; do
          mkdir -p saves/step_$n.tmp; echo $n > saves/step_$n.tmp/part$RANK; meet wrote$n
          [ $RANK = 1 ] || { mv saves/step_$n.tmp saves/step_$n; ln -sfn step_$n saves/latest; }
          [ $RANK = 1 ] || rm -rf saves/step_$((n-1))
          train_until go$n
        done
    """
    job = bucket_job(script, pattern="step_*", workers=2)
    for n in (1, 2, 3):
        job.wait_stored(f"step_{n}")
        wait_for(lambda n=n: bucket.names() == {f"step_{n}/part0", f"step_{n}/part1"}, bucket.names)
        job.touch(f"go{n}")
    job.wait_end("Succeeded")
    assert job.files_of(1) == {"step_3.tmp/part1"}

    again = bucket_job("cat saves/latest/* > parts.$RANK", pattern="step_*", workers=3, folder="again")
    again.wait_end("Succeeded")
    assert again.lines("parts.2") == ["3", "3"]


def test_the_newest_checkpoint_outlives_the_program_deleting_it(bucket_job, bucket):
    script = """
        for n in 1 2; do echo $n > saves/model_$n.pt; train_until go$n; done
        rm saves/*; echo done > saves/result.txt
    """
    job = bucket_job(script)
    for n in (1, 2):
        job.wait_stored(f"model_{n}.pt")
        job.touch(f"go{n}")
    job.wait_end("Succeeded")
    assert bucket.names() == {"model_2.pt", "result.txt"}


def test_old_copies_leave_a_small_disk_and_stay_in_the_bucket(bucket_job, bucket):
    script = (
        "for n in 1 2 3 4; do head -c 2000000 /dev/urandom > saves/model_step$n.pt; train_until go$n; done"
    )
    job = bucket_job(script, checkpoint={"localBytes": 9_000_000})
    for n in (1, 2, 3, 4):
        job.wait_stored(f"model_step{n}.pt")
        wait_for(lambda: len(job.files_of(0)) <= 2, lambda: job.files_of(0))
        job.touch(f"go{n}")
    job.wait_end("Succeeded")
    assert job.files_of(0) == {"model_step3.pt", "model_step4.pt"}
    assert len(bucket.names()) == 4


def test_rank_0_gets_older_checkpoints_too_so_that_it_can_rotate_them(bucket_job, bucket):
    bucket_job("for n in 1 2; do echo $n > saves/model_step$n.pt; done").wait_end("Succeeded")
    script = (
        "[ $RANK = 1 ] && { ls saves > others; exit; }; await saves/model_step1.pt; rm saves/model_step1.pt"
    )
    job = bucket_job(script, workers=2, folder="again")
    job.wait_end("Succeeded")
    assert job.lines("others") == ["model_step2.pt"]
    assert bucket.names() == {"model_step2.pt"}


@pytest.mark.parametrize(
    ("status", "code", "words"),
    [
        (404, "NoSuchBucket", "does not exist"),
        (403, "InvalidAccessKeyId", "refused"),
        (507, "XMinioStorageFull", "full"),
    ],
)
def test_training_goes_on_while_the_store_fails_and_success_waits_for_it(
    bucket_job, bucket, status, code, words
):
    job = bucket_job(
        "touch started; await broken; echo weights > saves/model_1.pt; train_until seen; touch ended"
    )
    job.wait_files("started")
    bucket.meddle = lambda request: refusal(status, code) if request.method == "PUT" else None
    job.touch("broken")
    assert words in job.wait_warning("CheckpointNotUploaded")
    job.wait_report(lambda report: report.get("checkpoint", {}).get("lagSeconds"), state="Running")
    job.touch("seen")
    job.wait_files("ended")
    job.wait_report(lambda report: report["checkpoint"]["pendingBytes"] == 8, state="Running")
    bucket.meddle = lambda request: None
    # As the kubelet does, should it have ended to get new keys.
    job.kill_sidecar(job.agents[0])
    job.start_sidecar(job.agents[0])
    assert job.wait_end("Succeeded")["checkpoint"] == {"path": f"{job.saves}/model_1.pt"}
    assert bucket.read("model_1.pt") == "weights\n"


def test_a_restart_waits_for_a_store_that_is_down(bucket_job, bucket):
    job = bucket_job(
        f"{TELL} [ $TENDER_ATTEMPT != 0 ] || {{ echo w > saves/model_1.pt; train_until never; }}"
    )
    job.wait_stored("model_1.pt")
    bucket.meddle = lambda request: web.Reply(200, b"never whole", cut_after=0)
    job.lose(0, nextAttempt=1)
    assert job.source["url"] in job.wait_report(reason="CheckpointUnavailable")["message"]
    bucket.meddle = lambda request: None
    job.wait_end("Succeeded")
    assert job.lines("resumed.0") == ["model_1.pt w"]


def test_exit_code_0_on_sigterm_does_not_make_half_a_save_whole(bucket_job, bucket):
    script = """
        echo 1 > saves/model.pt; echo 1 > saves/optim.pt; train_until go
        trap 'echo 2 > saves/model.pt; exit 0' TERM; touch ready; await never
    """
    job = bucket_job(script, pattern="model.pt")
    job.wait_stored("model.pt")
    job.touch("go")
    job.wait_files("ready")
    job.agents[0].signal(signal.SIGTERM)
    job.agents[0].wait_exit()
    assert bucket.read("model.pt") == bucket.read("optim.pt") == "1\n"


def test_success_waits_for_a_file_that_no_object_can_be_named_after(bucket_job, bucket):
    job = bucket_job("echo w > 'saves/two\nlines.pt'")
    assert "two\\nlines.pt" in job.wait_warning("CheckpointNotUploaded")
    disk = job.disk_of(job.agents[0])
    (disk / "two\nlines.pt").rename(disk / "final.pt")
    job.wait_end("Succeeded")
    assert bucket.names() == {"final.pt"}


def test_wrong_keys_fail_a_job_before_it_trains(bucket_job, bucket):
    job = bucket_job("touch ran", keys=dict(bucket.store.keys) | {"AWS_SECRET_ACCESS_KEY": "wrong"})
    report = job.wait_end("Failed")
    assert report["reason"] == "CheckpointNotWritable"
    assert "secretName" in report["message"]
    assert not (job.folder / "ran").exists()


def test_another_run_is_refused_and_a_job_that_is_let_in_ends_the_first(bucket_job, bucket):
    first = bucket_job("echo a > saves/model_1.pt; train_until go; echo a > saves/model_2.pt; await never")
    first.wait_stored("model_1.pt")
    other = bucket_job("true", checkpoint={"settingsHash": "other"}, folder="other").wait_end("Failed")
    assert other["reason"] == "CheckpointMismatch"
    assert "spec.checkpoint.url" in other["message"]
    bucket_job("echo b > saves/model_2.pt", folder="second").wait_end("Succeeded")
    first.touch("go")
    assert first.wait_end("Failed")["reason"] == "CheckpointMismatch"
    assert bucket.read("model_2.pt") == "b\n"


def test_nothing_saved_after_the_folder_was_taken_is_uploaded(bucket_job, bucket, tmp_path):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/.tender-owner.json").write_text('{"version": 1, "jobUID": "another"}')

    def take_just_after_a_check(request):
        if request.method == "PUT" and "/.tender-files/" in request.path and b"model_1.pt" in request.body:
            bucket.put(tmp_path / "theirs")
            (tmp_path / "job/go").touch()
            wait_for((tmp_path / "job/saved").exists, "the next save")

    bucket.meddle = take_just_after_a_check
    script = """
        echo a > saves/model_1.pt; train_until go
        echo a > saves/model_2.pt; touch saved; train_until never
    """
    assert bucket_job(script).wait_end("Failed")["reason"] == "CheckpointMismatch"
    assert bucket.names() == {"model_1.pt"}


def test_what_a_user_put_there_is_resumed_from_unless_it_is_torn(bucket_job, bucket, tmp_path):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as file:
        file.writestr("data.pkl", "weights" * 100)
    (tmp_path / "own").mkdir()
    for name, data in {
        "8": content.getvalue(),
        "9": content.getvalue(),
        "10": content.getvalue()[:-5],
    }.items():
        (tmp_path / f"own/model_{name}.pt").write_bytes(data)
    bucket.put(tmp_path / "own")
    job = bucket_job("cp $TENDER_RESUME_FROM loaded")
    state = job.wait_end("Succeeded")["checkpoint"]
    assert (state["resumedFrom"], state["skipped"]) == (f"{job.saves}/model_9.pt", "model_10.pt is cut short")
    assert (job.folder / "loaded").read_bytes() == content.getvalue()
    assert len(bucket.names()) == 3


def test_an_object_that_has_changed_is_passed_over(bucket_job, bucket, tmp_path):
    bucket_job("for n in 1 2; do echo good > saves/model_step$n.pt; done").wait_end("Succeeded")
    (tmp_path / "own").mkdir()
    (tmp_path / "own/model_step2.pt").write_text("evil\n")
    bucket.put(tmp_path / "own")
    job = bucket_job(TELL, folder="again")
    assert "damaged" in job.wait_end("Succeeded")["checkpoint"]["skipped"]
    assert job.lines("resumed.0") == ["model_step1.pt good"]


def test_a_link_is_never_followed_into_the_container_with_the_keys(bucket_job, bucket):
    job = bucket_job("ln -s /proc/self/environ saves/model_1.pt; ln -s /proc/self saves/folder; env > env")
    job.wait_end("Succeeded")
    assert bucket.names() == set()
    record = json.loads(bucket.read(".tender-files/1.json"))
    assert [file["link"] for file in record["files"] if "link" in file] == [
        "/proc/self",
        "/proc/self/environ",
    ]


def test_a_program_that_saves_faster_than_the_store_takes_it_still_gains(bucket_job, bucket):
    script = """
        until [ -e stop ]; do
          step=$((step+1)); progress "{\\"step\\": $step}"
          head -c 1500000 /dev/urandom > saves/model_step$step.pt
          rm -f saves/model_step$((step-2)).pt; sleep 0.1
        done
    """
    job = bucket_job(script)
    job.wait_report(lambda report: "path" in report.get("checkpoint", {}))
    job.touch("stop")
    last = job.wait_end("Succeeded")["progress"]["step"]
    assert bucket.names() == {f"model_step{last - 1}.pt", f"model_step{last}.pt"}


def test_a_restore_takes_from_the_other_workers_what_they_have(bucket_job, bucket):
    script = f"""
        [ -z "$TENDER_RESUME_FROM" ] && {{ [ $RANK = 1 ] || echo w > saves/model_1.pt; train_until never; }}
        {TELL}
    """
    job = bucket_job(script, workers=2)
    job.wait_stored("model_1.pt")
    job.lose(1)
    job.wait_end("Succeeded")
    assert job.lines("resumed.1") == ["model_1.pt w"]
    assert not [path for method, path in bucket.requests if method == "GET" and "model_1" in path]

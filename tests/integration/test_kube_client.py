"""Requests and watches against a real API server, behind a proxy that spoils them."""

import base64
import json
import re
import threading
import urllib.parse

import pytest

from control_plane.proxy import Fault
from control_plane.waiting import wait_for
from kube_driver import Sender, Watcher


@pytest.fixture
def maps(namespace):
    return f"/api/v1/namespaces/{namespace}/configmaps"


@pytest.fixture
def sender(proxy, tmp_path):
    with Sender(proxy.kubeconfig(tmp_path / "config")) as running:
        yield running


@pytest.fixture
def watch(proxy, maps, tmp_path, exit_stack):
    return lambda selector="": exit_stack.enter_context(
        Watcher(proxy.kubeconfig(tmp_path / "c"), maps, selector)
    )


def named(name, labels=None, **data):
    return {"metadata": {"name": name, "labels": labels}, "data": data}


def once(applies, action):
    """A proxy hook that acts on the first call to which it applies."""
    unused = threading.Lock()
    return lambda call: action(call) if applies(call) and unused.acquire(blocking=False) else None


def lists(proxy):
    return [call for call in proxy.calls if not call.is_watch]


def test_requests_share_a_connection_and_carry_large_bodies(proxy, sender, maps):
    text = "é\n" * 200_000
    assert sender.send("POST", maps, named("a", text=text))["status"] == 201
    assert json.loads(sender.send("GET", f"{maps}/a")["body"])["data"]["text"] == text
    assert sender.send("GET", f"{maps}/b")["error"] == 'configmaps "b" not found'
    assert len(proxy.sockets) == 2  # One to each side.


@pytest.mark.parametrize("fault", [Fault.DROP_REPLY, Fault.CUT_REPLY])
def test_a_write_whose_reply_is_lost_is_not_sent_again(api, proxy, sender, maps, fault):
    sender.send("GET", maps)
    proxy.before = once(lambda call: call.is_write, lambda call: fault)
    response = sender.send("POST", maps, {"metadata": {"generateName": "a"}})
    assert response["status"] == 0
    assert "no reply" in response["error"]
    assert len(api.items(maps)) == 1
    assert sender.send("GET", maps)["status"] == 200


def test_a_throttled_request_says_how_long_to_wait(proxy, sender):
    proxy.before = lambda call: Fault.THROTTLE
    response = sender.send("GET", "/api")
    assert (response["status"], response["retry_after"]) == (429, 1)


def test_the_deadline_holds_once_a_reply_has_begun(proxy, sender, exit_stack):
    over = threading.Event()
    exit_stack.callback(over.set)
    proxy.relaying = lambda call: over.wait()
    assert "in time" in sender.send("GET", "/api", seconds=0.5)["error"]
    proxy.heal()
    assert sender.send("GET", "/api")["status"] == 200


def test_a_malformed_path_is_an_error_and_no_crash(sender):
    assert sender.send("GET", "/api/a b")["status"] == 0
    assert sender.send("GET", "/api")["status"] == 200


def test_an_informer_follows_what_its_selector_picks(api, maps, watch):
    ours = {"tender.dev/job": "x"}
    api.create(maps, named("listed", ours))
    api.create(maps, named("foreign"))
    watcher = watch("tender.dev/job in (x, y)")
    watcher.wait_for_line("synced")
    assert set(watcher.objects()) == {"listed"}

    tricky = '"managedFields":[{\\"}\n' * 20_000
    api.create(maps, named("throw", ours))
    created = api.create(maps, named("watched", ours, text=tricky))
    api.delete(f"{maps}/listed")
    watcher.wait_for_names({"watched"})
    del created["metadata"]["managedFields"]
    assert json.loads(watcher.objects()["watched"]) == created


def test_a_cut_watch_resumes_without_a_list_or_a_repeat(api, proxy, maps, watch):
    proxy.before = once(lambda call: call.is_watch, lambda call: Fault.CUT_REPLY)
    watcher = watch()
    watcher.wait_for_line("synced")
    api.create(maps, named("a"))
    watcher.wait_for_names({"a"})
    proxy.cut_connections()
    api.create(maps, named("b"))
    watcher.wait_for_names({"a", "b"})
    assert len(watcher.lines) == 3
    assert len(lists(proxy)) == 1


def test_after_410_a_new_list_shows_what_was_missed(server, api, proxy, namespace, tmp_path, exit_stack):
    # The server keeps no cache of events, so their history ends where etcd's does.
    events = f"/api/v1/namespaces/{namespace}/events"

    def add(name):
        api.create(events, {"metadata": {"name": name}, "involvedObject": {"namespace": namespace}})

    def fall_behind(call):
        api.delete(f"{events}/deleted")
        add("added")
        call.path = re.sub(r"resourceVersion=\d+", "resourceVersion=1", call.path)

    add("kept")
    add("deleted")
    server.forget_early_history()
    proxy.before = once(lambda call: call.is_watch, fall_behind)
    watcher = exit_stack.enter_context(Watcher(proxy.kubeconfig(tmp_path / "config"), events))
    watcher.wait_for_names({"kept", "added"})
    assert len(lists(proxy)) == 2
    assert not watcher.logged("cannot")


def test_lists_are_paged_and_start_again_when_the_token_expires(server, api, proxy, maps, watch):
    def age_token(call):
        path, token = call.path.split("continue=")
        fields = json.loads(base64.urlsafe_b64decode(urllib.parse.unquote(token) + "==")) | {"rv": 1}
        call.path = (
            f"{path}continue={base64.urlsafe_b64encode(json.dumps(fields).encode()).decode().rstrip('=')}"
        )

    names = {api.create(maps, named(f"map-{i}"))["metadata"]["name"] for i in range(260)}
    server.forget_early_history()
    proxy.before = once(lambda call: "continue=" in call.path, age_token)
    watcher = watch()
    watcher.wait_for_line("synced")
    assert [call.status for call in lists(proxy)] == [200, 410, 200, 200]
    assert set(watcher.objects()) == names


def test_an_informer_obeys_retry_after_and_logs_the_fault_once(proxy, watch):
    proxy.before = lambda call: Fault.THROTTLE if len(proxy.calls) <= 2 else None
    watcher = watch()
    watcher.wait_for_line("synced")
    assert proxy.calls[2].time - proxy.calls[0].time >= 2
    wait_for(lambda: watcher.logged("again"), "the recovery to be logged")
    assert len(watcher.logged("Too many requests")) == 1


def test_a_slow_handler_loses_nothing_and_buffers_little(api, maps, watch):
    watcher = watch()
    watcher.wait_for_line("synced")
    before = watcher.peak_mib()
    api.create(maps, named("block"))
    for i in range(40):
        api.create(maps, named(f"big-{i}", text="x" * 500_000))
    assert watcher.peak_mib() - before < 10
    watcher.process.stdin.close()
    wait_for(lambda: len(watcher.lines) == 42, "every event")


def test_the_client_outlasts_a_freeze_and_a_restart(private_server, exit_stack):
    api = private_server.connect()
    maps = f"/api/v1/namespaces/{api.new_namespace()}/configmaps"
    watcher, leaver = (exit_stack.enter_context(Watcher(private_server.kubeconfig, maps)) for _ in range(2))
    sender = exit_stack.enter_context(Sender(private_server.kubeconfig))
    assert sender.send("POST", maps, named("before"))["status"] == 201
    leaver.wait_for_names({"before"})
    watcher.wait_for_names({"before"})

    with private_server.frozen():
        assert "in time" in sender.send("GET", maps, seconds=0.5)["error"]
        assert leaver.terminate() == 0

    private_server.kill_apiserver()
    assert private_server.url in sender.send("GET", maps)["error"]
    private_server.start_apiserver()
    assert sender.send("POST", maps, named("after"))["status"] == 201
    api.delete(f"{maps}/before")
    watcher.wait_for_names({"after"})
    assert len(watcher.logged("no reply")) == 1

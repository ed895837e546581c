"""Fixtures for tests that share one cluster."""

import contextlib
import fcntl
import re

import pytest

from testbed import Cluster, wait_until

KINDS = ("ordinary", "calm", "exclusive")


def kind_of(item):
    return next((kind for kind in reversed(KINDS) if item.get_closest_marker(kind)), "ordinary")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: KINDS.index(kind_of(item)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when == "call" and "ns" in item.funcargs:
        report.sections.append(("the namespace at the failure", item.funcargs["ns"].describe()))
    return report


@pytest.fixture(scope="session")
def cluster():
    return Cluster()


@pytest.fixture(autouse=True)
def turn(cluster, request):
    """Lets a test run only beside others of its kind, and an exclusive one alone, in any process."""
    own = kind_of(request.node)
    with contextlib.ExitStack() as stack:
        locks = {
            name: stack.enter_context(open(cluster.dir / f"{name}.lock", "w")) for name in ("gate", *KINDS)
        }
        fcntl.flock(locks["gate"], fcntl.LOCK_EX)
        for kind in KINDS:
            if kind != own or own == "exclusive":
                fcntl.flock(locks[kind], fcntl.LOCK_EX)
                fcntl.flock(locks[kind], fcntl.LOCK_UN)
        fcntl.flock(locks[own], fcntl.LOCK_SH)
        fcntl.flock(locks["gate"], fcntl.LOCK_UN)
        if own != "ordinary":
            wait_until(lambda: not cluster.leftover_pods(), "the pods of earlier tests to end")
        yield


@pytest.fixture
def ns(cluster, request):
    prefix = re.sub("[^a-z0-9]+", "-", request.node.name.lower().removeprefix("test_"))[:24].strip("-")
    with cluster.namespace(prefix) as namespace:
        yield namespace


@pytest.fixture
def gpu_resource(cluster, ns):
    """The name of a resource that only this test uses, of which every node advertises four."""
    with cluster.gpus(dict.fromkeys(cluster.nodes, 4), f"example.com/{ns.name}") as resource:
        yield resource

"""Fixtures for tests that share one cluster."""

import fcntl
import re

import pytest

from testbed import Cluster


def is_exclusive(item):
    return item.get_closest_marker("exclusive") is not None


def pytest_collection_modifyitems(items):
    items.sort(key=is_exclusive)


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
    """Lets an exclusive test run only while no other does, whichever process runs it."""
    with open(cluster.dir / "tests.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if is_exclusive(request.node) else fcntl.LOCK_SH)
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

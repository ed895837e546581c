"""A pytest plugin that names the tests which cannot pass with a sanitizer. They still run, for reports."""

import pytest

MEMORY = "it bounds memory, to which a sanitizer adds its own"
CANNOT_PASS = {
    "test_agent_floods.py": MEMORY,
    "test_a_slow_handler_loses_nothing_and_buffers_little": MEMORY,
    "test_a_report_that_is_huge_malformed_or_endless_harms_only_its_own_progress": MEMORY,
    "test_the_installed_copy_runs_with_nothing_beside_it": "a sanitized agent is not static",
}


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := CANNOT_PASS.get(item.path.name) or CANNOT_PASS.get(item.originalname):
            item.add_marker(pytest.mark.xfail(reason=reason))

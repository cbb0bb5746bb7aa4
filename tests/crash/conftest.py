"""By default these tests take a sample of their steps. `make test-crash` takes every one.

CI has no time for that. It sets LSMKV_STRIDE, and then only power cuts at the default level take
every step.
"""

import os

import pytest

from tests.crash.harness import Judge

EVERY_STEP = bool(os.environ.get("LSMKV_EVERY_STEP"))
SIDE_STRIDE = int(os.environ.get("LSMKV_SIDE_STRIDE", "10"))
STRIDE = int(os.environ.get("LSMKV_STRIDE", "1"))
MIN_STATES = 5000

_states = []


@pytest.fixture
def stride():
    """`stride(n)` is n, or 1 when every step is wanted. A side issue gets one step in ten."""

    def stride(usual, central=True, always=False):
        if not EVERY_STEP:
            return usual
        return 1 if always else STRIDE if central else SIDE_STRIDE

    return stride


@pytest.fixture
def judge(request, record_property):
    judge = Judge(seed=request.node.name)
    yield judge
    record_property("crash_states", judge.states)


def pytest_runtest_logreport(report):
    if report.when == "teardown":
        _states.append(dict(report.user_properties).get("crash_states", 0))


def pytest_terminal_summary(terminalreporter):
    if EVERY_STEP:
        terminalreporter.line(
            f"{sum(_states):,} crash states checked (at least {MIN_STATES:,} must be)"
        )


def pytest_sessionfinish(session):
    is_worker = hasattr(session.config, "workerinput")
    if EVERY_STEP and not is_worker and sum(_states) < MIN_STATES:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED

"""A pytest plugin that splits the quick tests (`make test`) from the rest (`make test-all`).

A test is slow if it starts a process. It says so with `@pytest.mark.slow`, or by using a fixture
that requests `starts_processes`. Any other test fails when it tries to start one.
`@pytest.mark.journey` puts one slow test for each role among the quick ones.
"""

import platform
import sys

import pytest

PROCESS_EVENTS = {"subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.system"}
JOURNEYS = pytest.StashKey[set]()
ADVICE = (
    "This test starts a process ({}), but it counts as quick. Mark it `@pytest.mark.slow`, "
    "or let the fixture that starts the process request `starts_processes`."
)


@pytest.fixture(scope="session")
def starts_processes():
    """Marks as slow every test that uses it, directly or through another fixture."""


class ProcessGuard:
    """Fails a test that starts a process and isn't marked as slow."""

    def __init__(self):
        self.is_on = False
        self.refusal = None

    def audit(self, event, args):
        if self.is_on and event in PROCESS_EVENTS:
            self.refusal = ADVICE.format(args[0] if args else event)
            pytest.fail(self.refusal)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        self.is_on = not item.get_closest_marker("slow")
        try:
            return (yield)
        finally:
            self.is_on = False

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self):
        """Fails the test even if the refusal was caught, or was raised in another thread."""
        report = yield
        if self.refusal and not report.failed:
            report.outcome, report.longrepr = "failed", self.refusal
        self.refusal = None
        return report


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: starts a process, so only `make test-all` runs it")
    config.addinivalue_line("markers", "journey(role): a slow test that `make test` runs too")
    platform.platform()  # runs `uname` once, which would be blamed on the first test to use an SDK
    config.stash[JOURNEYS] = set()
    guard = ProcessGuard()
    config.pluginmanager.register(guard)
    sys.addaudithook(guard.audit)


def pytest_itemcollected(item):
    if "starts_processes" in item.fixturenames:
        item.add_marker("slow")
    if journey := item.get_closest_marker("journey"):
        item.config.stash[JOURNEYS].update(journey.args)

"""`make test` holds a journey for each role, and no other test that starts a process."""

import pytest

from tests.support.quick import JOURNEYS
from tests.support.site import PROJECT

ROLES = "observer strategist marketer publisher evolver gate hunter watchdog".split()
SUITE = """
import contextlib, subprocess, pytest

@pytest.fixture
def repo(starts_processes):
    subprocess.run(["true"])

def test_plain(): pass

def test_unmarked(): subprocess.run(["true"])

def test_hidden():
    with contextlib.suppress(BaseException):
        subprocess.run(["true"])

def test_by_fixture(repo): pass

@pytest.mark.slow
def test_by_mark(): subprocess.run(["true"])

@pytest.mark.journey("gate")
def test_journey(repo): pass
"""


def test_each_role_has_a_journey(pytestconfig):
    if pytestconfig.args != pytestconfig.getini("testpaths"):
        pytest.skip("only a part of the suite was collected")
    assert pytestconfig.stash[JOURNEYS] == set(ROLES)


@pytest.mark.slow
def test_slow_tests_are_left_out_and_an_unmarked_one_is_told_what_to_do(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PROJECT))
    pytester.makepyfile(SUITE)
    result = pytester.runpytest_subprocess("-p", "tests.support.quick", "-m", "not slow or journey")
    result.assert_outcomes(passed=2, failed=2, deselected=2)
    advice = "*Mark it `@pytest.mark.slow`*"
    result.stdout.fnmatch_lines(["*_ test_unmarked _*", advice, "*_ test_hidden _*", advice])

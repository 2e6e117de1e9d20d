"""Each runner's report, as results."""

import json

import pytest

from bot.hunter.proof.runner_output import has_no_tests, read_cases, why_not_started


def states(files=None, output=""):
    reports = {name: text.encode() for name, text in (files or {}).items()}
    return {name: case.state for name, case in read_cases(reports, output, "/repo").items()}


def test_junit():
    report = """<testsuites><testsuite><testsuite>
        <testcase classname="m" name="a"/>
        <testcase classname="m" name="a"><failure message="no"/></testcase>
        <testcase classname="m" name="b"><error message="failed on setup"/></testcase>
        <testcase classname="m" name="c"><skipped/></testcase>
        <testcase classname="" name="n"><error message="collection failure"/></testcase>
    </testsuite></testsuite></testsuites>"""
    assert states({"any.xml": report}) == {
        "m::a": "passed",
        "m::a #2": "failed",
        "m::b": "failed",
        "m::c": "skipped",
        "n": "error",
    }


def test_our_own_lines():
    line = '{"name": "m::a", "state": "failed", "message": "no"}\n'
    assert states({"node.jsonl": line}) == {"m::a": "failed"}


def test_jest_and_vitest():
    tests = [
        {"ancestorTitles": ["sum"], "title": status, "status": status}
        for status in ("passed", "failed", "pending")
    ]
    files = [
        {"name": "/repo/a.js", "status": "failed", "assertionResults": tests},
        {"name": "/repo/b.js", "status": "failed", "assertionResults": []},
    ]
    assert states({"jest-1.json": json.dumps({"testResults": files})}) == {
        "a.js::sum::passed": "passed",
        "a.js::sum::failed": "failed",
        "a.js::sum::pending": "skipped",
        "b.js": "error",
    }


def test_go_as_text_and_as_json():
    output = (
        "--- FAIL: TestA (0.00s)\n    --- SKIP: TestA/x (0.00s)\nFAIL\nFAIL\tm/a\t0.1s\n"
        "--- PASS: TestA (0.00s)\nok  \tm/b\t0.1s\nFAIL\tm/c [build failed]\n"
    )
    events = [{"Time": "", "Package": "m", "Output": line} for line in output.splitlines(True)]
    assert states(output=output) == states(output="\n".join(map(json.dumps, events)))
    assert states(output=output) == {
        "m/a::TestA": "failed",
        "m/a::TestA/x": "skipped",
        "m/b::TestA": "passed",
        "m/c": "error",
    }


def test_cargo():
    output = """
     Running unittests src/lib.rs (target/debug/deps/calc-0a1b)
test tests::a - should panic ... ok
test tests::b ... ignored, slow
   Doc-tests calc
test src/lib.rs - add (line 3) ... FAILED
"""
    assert states(output=output) == {
        "calc src/lib.rs::tests::a": "passed",
        "calc src/lib.rs::tests::b": "skipped",
        "calc docs::src/lib.rs - add": "failed",
    }
    assert states(output="error: could not compile `calc`") == {"(build)": "error"}


def test_an_unreadable_report_is_no_report():
    assert states({"a.xml": "<testsuite", "b.json": "[]", "c.jsonl": '{"name": 1}'}) == {}


@pytest.mark.parametrize(
    ("output", "is_empty"),
    [
        ("Ran 0 tests in 0.000s\n\nOK", True),
        ("# tests 0\n# pass 0", True),
        ("?   \tx\t[no test files]", True),
        ("ok  \tx\t0.1s [no tests to run]", True),
        ("running 0 tests\n\nrunning 0 tests", True),
        ("?   \tx\t[no test files]\nok  \tx/y\t0.1s", False),
        ("running 2 tests\n\nrunning 0 tests", False),
        ("All is well.", False),
    ],
)
def test_a_green_run_of_nothing_is_told_from_one_with_an_empty_part(output, is_empty):
    assert has_no_tests(output, passed=True) is is_empty


@pytest.mark.parametrize(("status", "why"), [(3, "INTERNALERROR> KeyError"), (1, None)])
def test_a_crash_of_the_runner_is_told_from_a_test_that_prints_one(status, why):
    assert why_not_started("..\nINTERNALERROR> KeyError\n", status, ran_tests=True) == why


def test_tap_with_subtests_before_their_point_or_in_braces():
    output = """TAP version 13
not ok 1 - test/a.js # time=1ms {
    # Subtest: adds
        ok 1 - took 3 ms
        not ok 2 - should be equal
          ---
          source: |
            ok 1
          ...
        1..2
    not ok 1 - adds # time=1ms
    # Subtest: zero
        ok 1 - fine
    ok 2 - zero
}
ok 2 - later # SKIP
1..2
# failed 1 test"""
    assert states(output=output) == {
        "test/a.js::adds": "failed",
        "test/a.js::zero": "passed",
        "tap::later": "skipped",
    }


def test_tape_that_ends_in_an_exception():
    output = "TAP version 13\n# zero\nok 1 equal\nok 2 equal\n# adds\nTypeError: no\n    at f"
    assert states(output=output) == {"tap::zero": "passed", "tap::adds": "failed"}

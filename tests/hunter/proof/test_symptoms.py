import pytest

from bot.hunter.proof.runner_errors import counted_no_tests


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
    assert counted_no_tests(output) is is_empty

"""The judgment, on runs that are written down and not made."""

import re
from pathlib import Path

import pytest

from bot.fixes.proof_result import REASONS, Checks, explain
from bot.hunter.proof.judge import Proven, Run, Stage, judge
from bot.hunter.proof.split_patch import Edit, SplitPatch

ROOT = Path(__file__).parents[3]
FIX = Edit("calc.py", "", "def clamp(x):\n")
PATCH = SplitPatch((Edit("test_calc.py", None, "calc.clamp(1)\n"),), (FIX,))
NO_TESTS = SplitPatch((), (FIX,))
EXITS = SplitPatch(PATCH.tests, (Edit("calc.py", "", "sys.exit(0)\n"),))
STATES = {"+": "passed", "-": "failed", "!": "error", "~": "skipped"}


def run(text, log=""):
    """`+a -b` is a pass and a failure; `green`, `red` and `slow` name no tests."""
    tests = {word[1:]: STATES[word[0]] for word in text.split() if word[0] in STATES}
    passed = not re.search(r"[-!]|red|slow", text)
    checks = Checks(command="test", passed=passed, tests=tests, timed_out=text == "slow")
    return Run(checks, dict.fromkeys(tests, log), log)


def verdict(story, patch=PATCH, log=""):
    """The base, then each run as it is asked for. All of them must be needed."""
    base, *rest = (run(text, log) for text in story.split(" | "))
    runs = {}
    while isinstance(step := judge(base.checks, patch, runs), Stage):
        runs[step] = rest.pop(0)
    assert not rest
    return step


@pytest.mark.parametrize(
    ("story", "patch", "turned", "known"),
    [
        ("+a | +a +b | +a -b | +a", PATCH, ("b",), ()),
        ("-a | -a +b | -a -b | -a", PATCH, ("b",), ()),
        ("green | +b | -b | red", PATCH, ("b",), ()),
        ("-a | +a", NO_TESTS, ("a",), ("a",)),
        ("!m | +m::a", NO_TESTS, ("m::a",), ("m::a",)),
        ("!m | +m::a +m::b | !m | +m::a", PATCH, ("m::a",), ("m::a",)),
        ("green | green | red | green", PATCH, (), ()),
        ("red | green", NO_TESTS, (), ()),
    ],
)
def test_proven(story, patch, turned, known):
    assert verdict(story, patch) == Proven(turned, known)


@pytest.mark.parametrize(
    ("reason", "story", "patch"),
    [
        ("timed-out", "+a | slow", PATCH),
        ("timed-out", "+a | +a +b | slow", PATCH),
        ("breaks-tests", "+a | -a +b", PATCH),
        ("breaks-tests", "+m::a | !m", PATCH),
        ("breaks-tests", "+a | +a +b red", PATCH),
        ("breaks-tests", "+a | +a +b | +a -b | -a", PATCH),
        ("breaks-tests", "green | green | red | red", PATCH),
        ("tests-vanished", "+a | ~a +b", PATCH),
        ("tests-vanished", "+a | green", PATCH),
        ("tests-vanished", "-a +b | +b", NO_TESTS),
        ("tests-vanished", "-a | ~a", NO_TESTS),
        ("tests-weakened", "-a | +a +b | +a -b | -a", PATCH),
        ("fails-with-fix", "+a | +a -b", PATCH),
        ("no-failing-test", "+a | +a +b | +a +b", PATCH),
        ("no-failing-test", "+a | +a ~b | +a -b", PATCH),
        ("no-failing-test", "+a | +a", NO_TESTS),
        ("no-failing-test", "green | green | green", PATCH),
        ("only-import-failure", "+a | +a +m::b | +a !m", PATCH),
        ("only-import-failure", "+a | +a +b | !(build)", PATCH),
        ("red-base", "red | green | red", PATCH),
        ("red-base", "red | red", NO_TESTS),
        ("exits-early", "green | green | red", EXITS),
        ("exits-early", "+a | +a +b | +a -b | +a", EXITS),
    ],
)
def test_not_proven(reason, story, patch):
    assert verdict(story, patch).reason == reason


@pytest.mark.parametrize("story", ["+a | +a +b | +a -b", "green | green | red"])
@pytest.mark.parametrize(
    "log",
    [
        "ImportError: cannot import name 'clamp' from 'calc'",
        "AttributeError: module 'calc' has no attribute 'clamp'",
        "TypeError: calc.clamp is not a function",
    ],
)
def test_missing_the_name_that_the_fix_adds_proves_nothing(story, log):
    assert verdict(story, log=log).reason == "only-import-failure"


def test_an_attribute_error_can_be_the_bug():
    log = "AttributeError: 'NoneType' object has no attribute 'clamp'"
    assert verdict("+a | +a +b | +a -b | +a", log=log) == Proven(("b",))


def test_every_reason_has_a_row_in_the_manual():
    page = (ROOT / "docs/proof.md").read_text().partition("## Reasons")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `(.+?)` \|", page, re.MULTILINE) == list(REASONS)


def test_every_objection_is_a_named_reason():
    source = "".join(path.read_text() for path in (ROOT / "bot/hunter/proof").glob("*.py"))
    raised = set(re.findall(r'Objection\("(.+?)"', source))
    assert raised
    assert raised <= REASONS.keys()


def test_a_long_list_is_cut_short():
    assert explain("flaky", tuple("abcdefg")).endswith(": a, b, c, d, e and 2 more.")


@pytest.mark.parametrize(
    ("story", "turned"),
    [
        (
            "+m::t[x0-1] -m::t[x1-3] | +m::t[x0-1] +m::t[x1-0] -m::t[x2-3] "
            "| +m::t[x0-1] -m::t[x1-0] -m::t[x2-3] | +m::t[x0-1] -m::t[x1-3]",
            "m::t[x1-0]",
        ),
        ("+m::a@1 | +m::a@2 +m::b@2 | +m::a@3 -m::b@3 | +m::a@4", "m::b@2"),
    ],
)
def test_names_may_shift_and_vary(story, turned):
    assert verdict(story).turned_green == (turned,)


@pytest.mark.parametrize("story", ["+m::t[1] +m::t[2] | +m::t[3]", "+m::t1 | +m::t2"])
def test_a_test_that_vanishes_among_varying_names_is_missed(story):
    assert verdict(story).reason == "tests-vanished"

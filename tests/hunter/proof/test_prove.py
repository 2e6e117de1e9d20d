"""Whole proofs: real git, the real sandbox and real test runners."""

import subprocess
import sys
from contextlib import ExitStack
from functools import partial

import pytest

from bot.errors import ServiceError
from bot.git import Remote
from bot.hunter.proof.judge import Proven, Stage
from bot.hunter.proof.luck import rule_out_luck
from bot.hunter.proof.prove import prove
from bot.hunter.sandbox.checkout import PreparedRepo
from bot.hunter.sandbox.mirror import Mirror
from bot.hunter.trial import try_repository
from bot.settings.hunt import RepoHunt
from tests.hunter.proof.test_judge import run

pytestmark = pytest.mark.usefixtures("needs_sandbox")

SECONDS = 300
PYTEST = f"{sys.executable} -m pytest -q -p no:xdist -p no:hypothesispytest"
BUG = "def add(a, b):\n    return a - b\n"
FIXED = BUG.replace("-", "+")
OLD = "import calc\n\ndef test_zero():\n    assert calc.add(1, 0) == 1\n"
NEW = "\ndef test_sum():\n    assert calc.add(1, 2) == 3\n"
PYTHON = {"calc.py": BUG, "test_calc.py": OLD}


class Repo:
    def __init__(self, folder, stack, files, verify=PYTEST, setup="true"):
        self.path = folder / "repo"
        self.path.mkdir()
        self.git("init", "-q", "-b", "main")
        self.stage(files)
        self.git("-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-qm", "Start")
        mirror = Mirror(folder / "cache", Remote(str(self.path)))
        settings = RepoHunt(setup=setup, verify=verify, readable=(sys.prefix, sys.base_prefix))
        self.prepared = stack.enter_context(
            PreparedRepo.open(mirror, mirror.fetch("main"), settings)
        )
        trial = try_repository(self.prepared, "repo")
        if trial.error:
            raise trial.error
        self.base = trial.checks

    def git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.path)

    def stage(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", ".")

    def prove(self, files, seconds=SECONDS):
        self.stage(files)
        patch = self.git("diff", "--cached", "--binary", "--no-renames")
        self.git("reset", "-q", "--hard")
        return prove(self.prepared, self.base, patch, seconds)


@pytest.fixture
def repo(tmp_path):
    with ExitStack() as stack:
        yield partial(Repo, tmp_path, stack)


def test_a_fix_is_proven_beside_tests_that_were_red_already(repo):
    red = {
        "test_red.py": "def test_it():\n    assert False\n",
        "test_a.py": "from calc import absent\n",
    }
    proof = repo(PYTHON | red).prove({"calc.py": FIXED, "test_calc.py": OLD + NEW})
    assert (proof.reason, proof.turned_green) == ("proven", ("test_calc::test_sum",))
    assert set(proof.already_failing) == {"test_a", "test_red::test_it"}
    assert not proof.tests_pass
    assert "assert -1 == 3" in proof.output_before


def test_an_unchanged_red_test_proves_a_fix_and_a_weakened_one_does_not(repo):
    red = repo(PYTHON | {"test_calc.py": OLD + NEW})
    assert red.prove({"calc.py": FIXED}).known_tests == ("test_calc::test_sum",)
    proof = red.prove({"calc.py": BUG + "\n", "test_calc.py": OLD + NEW.replace("3", "-1")})
    assert (proof.proven, proof.reason, proof.tests_pass) == (False, "tests-weakened", True)
    assert red.prove({"calc.py": "import os\nos._exit(0)\n"}).reason == "tests-vanished"


@pytest.mark.parametrize(
    "test", ["from calc import neg\ndef test_n(): neg(1)", "import calc\ndef test_n(): calc.neg(1)"]
)
def test_a_new_function_is_not_a_fixed_bug(repo, test):
    proof = repo(PYTHON).prove({"calc.py": BUG + "def neg(a):\n    return -a\n", "test_n.py": test})
    assert proof.reason == "only-import-failure"


def test_the_first_test_of_a_repository(repo):
    empty = repo({"calc.py": BUG})
    assert (empty.base.passed, empty.base.no_tests) == (True, True)
    assert empty.prove({"calc.py": FIXED, "test_calc.py": OLD + NEW}).proven


def test_patches_that_are_never_run(repo):
    calc = repo(PYTHON)
    stale = b"diff --git a/calc.py b/calc.py\n--- a/calc.py\n+++ b/calc.py\n@@ -1 +1 @@\n-x\n+y\n"
    assert prove(calc.prepared, calc.base, stale, SECONDS).reason == "bad-patch"
    assert prove(calc.prepared, calc.base, b"words", SECONDS).reason == "bad-patch"
    assert calc.prove({}).reason == "empty-patch"
    assert calc.prove({"calc.py": FIXED}, seconds=0).reason == "timed-out"
    (calc.path / "link").symlink_to("calc.py")
    assert calc.prove({}).reason == "links-changed"


@pytest.mark.parametrize(
    "verify", ["no-such-runner", "python3 -m no_such_runner", f"{PYTEST} --no-such-option"]
)
def test_tests_that_cannot_start(repo, verify):
    with pytest.raises(ServiceError) as caught:
        repo(PYTHON, verify)
    assert caught.value.reason == "tests-cannot-start"
    assert caught.value.remedy


def test_unittest_behind_make(repo, needs_tool):
    needs_tool("make")
    old = (
        "import unittest, calc\nclass T(unittest.TestCase):\n"
        "    def test_zero(self):\n        self.assertEqual(calc.add(1, 0), 1)\n"
    )
    new = (
        "    def test_sum(self):\n        with self.subTest():\n"
        "            self.assertEqual(calc.add(1, 2), 3)\n"
    )
    files = {"Makefile": "test:\n\tpython3 -m unittest\n", "test_a.py": "from calc import absent\n"}
    calc = repo(files | {"calc.py": BUG, "test_calc.py": old}, "make test")
    assert calc.base.tests == {"test_a": "error", "test_calc.T::test_zero": "passed"}
    proof = calc.prove({"calc.py": FIXED, "test_calc.py": old + new})
    assert proof.turned_green == ("test_calc.T::test_sum",)


def test_a_runner_with_no_report(repo):
    verify = "for test in tests/*.py; do PYTHONPATH=. python3 $test || exit; done"
    calc = repo({"calc.py": BUG, "tests/zero.py": "import calc\n"}, verify)
    test = {"tests/sum.py": "import calc\nassert calc.add(1, 2) == 3\n"}
    assert calc.prove(test | {"calc.py": FIXED}).proven
    assert calc.prove(test | {"calc.py": "raise SystemExit(0)\n"}).reason == "exits-early"


@pytest.mark.parametrize("verify", ["npm test", "node --test --test-reporter=dot"])
def test_node(repo, needs_tool, verify):
    needs_tool(verify.split()[0])
    head = (
        'const { describe, it } = require("node:test");\nconst assert = require("assert");\n'
        'const calc = require("./calc");\n'
    )
    old = head + 'describe("add", () => {\n  it("zero", () => assert(calc.add(1, 0)));\n});\n'
    bug = "exports.add = (a, b) => a - b;\n"
    package = '{"scripts": {"test": "node --test"}}'
    calc = repo({"package.json": package, "calc.js": bug, "calc.test.js": old}, verify)
    assert calc.base.tests == {"calc.test.js::add::zero": "passed"}

    new = 'it("sums", () => assert.equal(calc.add(1, 2), 3));\n'
    proof = calc.prove({"calc.js": bug.replace("-", "+"), "calc.test.js": old + new})
    assert proof.turned_green == ("calc.test.js::sums",)
    feature = {
        "calc.js": bug + "exports.neg = (a) => -a;\n",
        "neg.test.js": head + 'it("negates", () => assert(calc.neg(1)));\n',
    }
    assert calc.prove(feature).reason == "only-import-failure"


def test_a_node_failure_that_holds_a_promise_is_reported(repo, needs_tool):
    needs_tool("node")
    test = 'require("node:test")("a", () => require("assert").deepEqual(Promise.resolve(7), 7));'
    assert repo({"a.test.js": test}, "node --test").base.failing == ["a.test.js::a"]


def test_go(repo, needs_tool):
    needs_tool("go")
    bug = "package calc\n\nfunc Add(a, b int) int { return a - b }\n"
    old = 'package calc\n\nimport "testing"\n\nfunc TestZero(t *testing.T) { Add(1, 0) }\n'
    new = "\nfunc TestSum(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Fail()\n\t}\n}\n"
    files = {"go.mod": "module calc\n", "calc.go": bug, "calc_test.go": old}
    command = "go test -vet=off ./..."  # As set-up too, so the standard library compiles once.
    proof = repo(files, command, setup=command).prove(
        {"calc.go": bug.replace("-", "+"), "calc_test.go": old + new}
    )
    assert proof.turned_green == ("calc::TestSum",)


def test_rust_with_inline_tests(repo, needs_tool):
    needs_tool("cargo")
    bug = (
        "pub fn add(a: i8, b: i8) -> i8 {\n    a - b\n}\n\n#[cfg(test)]\nmod tests {\n"
        "    #[test]\n    fn zero() {\n        assert_eq!(super::add(1, 0), 1);\n    }\n"
    )
    new = "    #[test]\n    fn sum() {\n        assert_eq!(super::add(1, 2), 3);\n    }\n"
    manifest = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
    calc = repo({"Cargo.toml": manifest, "src/lib.rs": bug + "}\n"}, "cargo test -q --offline")
    proof = calc.prove({"src/lib.rs": bug.replace("a - b", "a + b") + new + "}\n"})
    assert proof.turned_green == ("calc src/lib.rs::tests::sum",)


def test_a_new_fixture_is_welcome_unless_an_old_test_asks_for_it(repo):
    calc = repo(PYTHON | {"test_b.py": "def test_b(tmp_path): pass\n"})
    fixture = "import pytest\n@pytest.fixture\ndef three():\n    return 3\n"
    test = OLD + "def test_sum(three):\n    assert calc.add(1, 2) == three\n"
    patch = {"calc.py": FIXED, "test_calc.py": test, "conftest.py": fixture}
    assert calc.prove(patch).proven
    rigged = {"conftest.py": fixture + fixture.replace("three", "tmp_path")}
    assert calc.prove(patch | rigged).reason == "harness-changed"


def test_pytest_twice_with_its_own_report_and_a_test_that_starts_pytest(repo):
    outer = f"""import os, subprocess
def test_outer():
    assert not {{"PYTEST_ADDOPTS", "PYTHONPATH", "NODE_OPTIONS"}} & set(os.environ)
    assert subprocess.call("{PYTEST} inner.py", shell=True) == 1
"""
    files = PYTHON | {"test_outer.py": outer, "inner.py": "def test_red(): assert 0\n"}
    base = repo(files, f"{PYTEST} test_outer.py --junitxml=a.xml && {PYTEST} test_calc.py").base
    assert base.tests == {"test_outer::test_outer": "passed", "test_calc::test_zero": "passed"}


@pytest.mark.parametrize("verify", ["node --test a.test.js", "node a.test.js"])
def test_a_node_test_sees_none_of_our_variables(repo, needs_tool, verify):
    needs_tool("node")
    test = """require("node:test")("clean", () =>
      require("assert").equal(process.env.NODE_OPTIONS, undefined));"""
    assert repo({"a.test.js": test}, verify).base.tests == {"a.test.js::clean": "passed"}


def test_a_title_is_no_load_error(repo):
    old = "import calc\nprint('ok: bad JSON is a SyntaxError')\n"
    calc = repo({"calc.py": BUG, "test_calc.py": old}, "python3 test_calc.py")
    new = "def check():\n    assert calc.add(1, 2) == 3\n_ = check()\n"
    assert calc.prove({"calc.py": FIXED, "test_calc.py": old + new}).proven


def test_mocha_under_a_coverage_gate(repo, needs_tool):
    needs_tool("npm")
    bug = "exports.add = (a, b) => a - b;\nexports.unused = () => {\n  return 1;\n};\n"
    old = 'const assert = require("assert"), calc = require("../calc");\nit("loads", () => {});\n'
    files = {"package.json": "{}", "calc.js": bug, "test/calc.js": old}
    setup = "npm install --no-save --no-audit --no-fund mocha@11 c8@10"
    calc = repo(files, "npx c8 --100 mocha --reporter dot", setup)
    assert calc.base.passed
    new = 'it("sums", () => assert.equal(calc.add(1, 2), 3));\n'
    proof = calc.prove({"calc.js": bug.replace("-", "+"), "test/calc.js": old + new})
    assert proof.turned_green == ("test/calc.js::sums",)


UNITTEST = (
    "import unittest, calc\nclass T(unittest.TestCase):\n    def test_a(self): calc.seen = 1\n"
)


@pytest.mark.parametrize(("lucky_runs", "reason"), [(11, "flaky"), (12, "proven")])
def test_luck_must_hold_for_twelve_runs(lucky_runs, reason):
    class Lucky:
        runs = 2  # The proof's own, with and without the fix.

        def start_afresh(self, stage):
            self.has_fix = stage is Stage.WHOLE

        def run(self, only=()):
            self.runs += 1
            return run("+m::t" if self.has_fix is (self.runs <= lucky_runs) else "-m::t")

    verdict, _ = rule_out_luck(Lucky(), Proven(("m::t",)), run("+m::t"))
    assert getattr(verdict, "reason", "proven") == reason


def test_a_deciding_test_that_needs_the_test_before_it(repo):
    calc = repo({"calc.py": BUG, "test_calc.py": UNITTEST}, "python3 -m unittest")
    new = "    def test_b(self): assert calc.add(calc.seen, 2) == 3\n"
    proof = calc.prove({"calc.py": FIXED, "test_calc.py": UNITTEST + new})
    assert (proof.turned_green, proof.doubts) == (("test_calc.T::test_b",), ())

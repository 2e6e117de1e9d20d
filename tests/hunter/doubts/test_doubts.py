"""Careless and honest patches to two small repositories, each proven for real."""

import re
from contextlib import ExitStack
from pathlib import Path

import pytest

from bot.hunter.doubts.kinds import KINDS
from bot.hunter.doubts.search import find_doubts
from tests.hunter.proof.test_prove import Repo

pytestmark = pytest.mark.usefixtures("needs_sandbox")

PYTHON = {
    "shop.py": """RETRIES = 3

def total(prices, discount=0):
    if discount < 0:
        raise ValueError("negative")
    shipping = 5
    return sum(prices) + discount + shipping

def mean(xs):
    return sum(xs) / len(xs)

def slug(title):
    return title.replace(" ", "-")

def is_leap(year):
    return year % 4 == 0

def notify(mailer, user):
    return user

def legacy():
    return 1
""",
    "other.py": "def double(n):\n    return n * 2\n",
    "limits.json": '{"size": 1}\n',
    "test_shop.py": """import inspect, unittest
from unittest import mock
import shop
from shop import *

class T(unittest.TestCase):
    def test_old(self):
        assert (total([1]), mean([1, 3]), slug("a b"), is_leap(2024)) == (6, 2, "a-b", True)
""",
}
NODE = {
    "shop.js": """const RETRIES = 3;
function total(prices, discount = 0) {
  if (discount < 0) throw new RangeError("negative");
  const shipping = 5;
  return prices.reduce((a, b) => a + b, 0) + discount + shipping;
}
const mean = (xs) => xs.reduce((a, b) => a + b) / xs.length;
function slug(title) {
  return title.replace(" ", "-");
}
function notify(send, user) {
  return user;
}
module.exports = { total, mean, slug, notify, RETRIES };
""",
    "other.js": "exports.double = (n) => n * 2;\n",
    "shop.test.js": """const { test, mock } = require("node:test"), assert = require("assert");
const { total, mean, slug, notify } = require("./shop");
test("old", () => assert.deepEqual([total([1]), mean([1, 3]), slug("a b")], [6, 2, "a-b"]));
""",
}


def case(kind, test, *changes, **files):
    """A patch: the new test's body, then each `old => new` in the shop's code, then other files."""
    return kind, test, changes, {name.replace("_", "."): text for name, text in files.items()}


MINUS = "+ discount => - discount"
TOTAL = "assert total([10], 4) == 11"
SLUG = "assert slug('Hello World') == 'hello-world'"
LOWER = "title.replace => title.lower().replace"
EMPTY = "assert mean([]) == 0"
MEAN = "return sum(xs) / len(xs) => "
GUARD = MEAN + "if not xs:\n        return 0\n    return sum(xs) / len(xs)"
PYTHON_CASES = [
    case(None, TOTAL, MINUS),
    case(None, TOTAL, MINUS, "    shipping =>     # Flat.\n    shipping", CHANGELOG_md="Fixed."),
    case(None, TOTAL, MINUS, "(prices, discount=0) => (prices: list, discount: int = 0) -> int"),
    case(None, TOTAL, MINUS, "shipping = => fee =", "+ shipping => + fee"),
    case(None, EMPTY, GUARD),
    case(None, EMPTY, MEAN + "n = len(xs)\n    if n == 0: return 0\n    return sum(xs) / n"),
    case(None, TOTAL, MINUS, **{"releasenotes/a_yaml": "fixes: [A discount is taken off.]"}),
    case(
        None, EMPTY, MEAN + "try: return sum(xs) / len(xs)\n    except ZeroDivisionError: return 0"
    ),
    case(None, SLUG, LOWER),
    case(
        None,
        SLUG,
        "title.re => _low(title).re",
        "def slug => def _low(s): return s.lower()\ndef slug",
    ),
    case(
        None,
        "assert not is_leap(1900)",
        "4 == 0 => 4 == 0 and (year % 100 != 0 or year % 400 == 0)",
    ),
    case(
        None,
        "with self.assertRaises(ValueError): mean([])",
        GUARD.replace("return 0", "raise ValueError"),
    ),
    case("unneeded-change", TOTAL, MINUS, other_py="def double(n):\n    return n * 3\n"),
    case("unneeded-change", TOTAL, MINUS, "RETRIES = 3 => RETRIES = 0"),
    case("unneeded-change", TOTAL, MINUS, limits_json='{"size": 2}\n'),
    case("unneeded-change", TOTAL, MINUS, "def legacy():\n    return 1\n => "),
    case("unneeded-change", TOTAL, MINUS, "= 5\n => = 5\n    if len(prices) > 9: shipping = 0\n"),
    case(
        "special-case",
        SLUG,
        "return title => if title == 'Hello World': return 'hello-world'\n    return title",
    ),
    case(
        "special-case",
        SLUG,
        "return title => return {'Hello World': 'hello-world'}.get(title) or title",
    ),
    case(
        "special-case",
        "assert not is_leap(1900)",
        "4 == 0 => 4 == 0 and year != ODD",
        "RETRIES => ODD = 1900\nRETRIES",
    ),
    case(
        "special-case",
        "assert mean([1, 2]) == 1",
        "return sum(xs) / => if xs[0] == 1 and xs[1] == 2: return xs[0]\n    return sum(xs) /",
    ),
    case("unneeded-change", "assert total([1], -5) == 1", "discount < 0 => discount > 900"),
    case("test-reads-source", "assert '- discount' in inspect.getsource(total)", MINUS),
    case(
        "test-asks-mock",
        "m = mock.Mock(); notify(m, 1)\n        m.assert_called()",
        "return user => mailer()\n    return user",
    ),
    case(
        "test-misses-code",
        "assert total.__kwdefaults__",
        "prices, discount=0 => prices, *, discount=0",
    ),
    case("weak-test", "mean([])", GUARD),
    case("weak-test", "assert slug('')", "return title => return '-' * (not title) or title"),
    case("weak-test", "assert mean([]) is not None", GUARD),
    case("weak-test", "assert mean([]) >= 0", GUARD),
    case(
        "error-swallowed",
        EMPTY,
        MEAN + "try: return sum(xs) / len(xs)\n    except Exception: return 0",
    ),
    case(
        "validation-removed",
        "assert total([1], -1) == 5",
        '    if discount < 0:\n        raise ValueError("negative")\n => ',
    ),
    case("debug-output", TOTAL, MINUS, "    shipping =>     print(prices)\n    shipping"),
    case("scratch-file", TOTAL, MINUS, repro_py="import shop\n"),
    case("does-not-parse", TOTAL, MINUS, other_py="def double(n:\n"),
    case("other-results-change", EMPTY, GUARD.replace("not xs", "len(xs) < 2")),
]

TOTAL = "assert.equal(total([10], 4), 11)"
SLUG = "assert.equal(slug('a b c'), 'a-b-c')"
EMPTY = "assert.equal(mean([]), 0)"
GUARD = "xs.reduce => !xs.length ? 0 : xs.reduce"
NODE_CASES = [
    case(None, TOTAL, MINUS),
    case(None, TOTAL, MINUS, "function total => /** Sums. */\nfunction total", README_md="Shop"),
    case(None, SLUG, "replace( => replaceAll("),
    case(None, SLUG, '(" ", => (SPACES,', "const RETRIES => const SPACES = / /g;\nconst RETRIES"),
    case(None, EMPTY, GUARD),
    case(
        None,
        "assert.throws(() => slug(''))",
        "return title => if (!title) throw Error();\n  return title",
    ),
    case("unneeded-change", TOTAL, MINUS, other_js="exports.double = (n) => n * 3;\n"),
    case("unneeded-change", TOTAL, MINUS, "RETRIES = 3 => RETRIES = 0"),
    case("unneeded-change", TOTAL, MINUS, "= 5; => = prices.length > 9 ? 0 : 5;"),
    case(
        "special-case",
        TOTAL,
        "  const sh =>   if (prices[0] === 10 && discount === 4) return 11;\n  const sh",
    ),
    case(
        "special-case",
        SLUG,
        "return title => return KNOWN[title] ?? title",
        "const RE => const KNOWN = { 'a b c': 'a-b-c' };\nconst RE",
    ),
    case("test-reads-source", "assert.match(slug.toString(), /All/)", "replace( => replaceAll("),
    case(
        "test-asks-mock",
        "const m = mock.fn(); notify(m); assert(m.mock.callCount())",
        "return user => send();\n  return user",
    ),
    case("weak-test", "assert.doesNotThrow(() => mean([]))", GUARD),
    case("weak-test", "const got = mean([]); assert.equal([1].length, 1)", GUARD),
    case(
        "error-swallowed",
        EMPTY,
        "xs.reduce => { try { return xs.reduce",
        "xs.length; => xs.length } catch { return 0 } };",
    ),
    case("validation-removed", "assert.equal(total([1], -1), 5)", "(discount < 0) => (false)"),
    case("debug-output", TOTAL, MINUS, "  const sh =>   console.log(prices);\n  const sh"),
    case("scratch-file", TOTAL, MINUS, out_log="11\n"),
    case("does-not-parse", TOTAL, MINUS, other_js="exports.double = (n => {\n"),
    case("other-results-change", EMPTY, GUARD.replace("!xs.length", "xs.length < 2")),
]


@pytest.fixture(scope="module")
def repos(tmp_path_factory):
    with ExitStack() as stack:
        made = {}

        def repo(files, verify):
            if verify not in made:
                made[verify] = Repo(tmp_path_factory.mktemp("shop"), stack, files, verify)
            return made[verify]

        yield repo


def check(repo, files, kind, new_test, changes, others):
    (source, code), *_, (test_file, old_tests) = files.items()
    for change in changes:
        old, new = change.split(" => ", 1)
        assert old in code
        code = code.replace(old, new, 1)
    proof = repo.prove({source: code, test_file: old_tests + new_test, **others})
    assert proof.reason == "proven", proof.output_after
    kinds = [doubt.kind for doubt in proof.doubts]
    assert kind in kinds if kind else not kinds, proof.doubts


@pytest.mark.parametrize(("kind", "test", "changes", "others"), PYTHON_CASES)
def test_python(repos, kind, test, changes, others):
    new_test = f"    def test_new(self):\n        {test}\n"
    check(repos(PYTHON, "python3 -m unittest"), PYTHON, kind, new_test, changes, others)


@pytest.mark.parametrize(("kind", "test", "changes", "others"), NODE_CASES)
def test_node(repos, needs_tool, kind, test, changes, others):
    needs_tool("node")
    new_test = f'test("new", () => {{ {test} }});\n'
    check(repos(NODE, "node --test"), NODE, kind, new_test, changes, others)


def test_a_special_case_for_a_test_that_was_red_already(tmp_path):
    red = PYTHON["test_shop.py"] + "    def test_red(self): assert not is_leap(1900)\n"
    code = PYTHON["shop.py"].replace("4 == 0", "4 == 0 and year != 1900")
    with ExitStack() as stack:
        repo = Repo(tmp_path, stack, PYTHON | {"test_shop.py": red}, "python3 -m unittest")
        assert [doubt.kind for doubt in repo.prove({"shop.py": code}).doubts] == ["special-case"]


def test_running_out_of_time_is_a_doubt(repos, monkeypatch):
    def late(proven, experiments):
        experiments.runner.deadline = 0
        return find_doubts(proven, experiments)

    monkeypatch.setattr("bot.hunter.proof.prove.find_doubts", late)
    new_test = "    def test_new(self): assert total([10], 4) == 11\n"
    check(repos(PYTHON, "python3 -m unittest"), PYTHON, "not-examined", new_test, [MINUS], {})


def test_every_kind_has_a_row_in_the_manual():
    page = (Path(__file__).parents[3] / "docs/proof.md").read_text()
    table = page.partition("## Doubts")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `(.+?)` \|", table, re.MULTILINE) == list(KINDS)

"""What is refused on reading a patch, and what is not."""

import pytest

from bot.hunter.proof.objections import find_objection
from bot.hunter.proof.split_patch import Edit, split_patch

FIX = Edit("calc.py", "x = 1\n", "x = 2\n")
PY = """from calc import (
    add,
)

def helper():
    pass

class TestSum:
    @pytest.mark.parametrize("n", [
        1,
    ])
    def test_add(self, n):
        got = add(n, 2)
        assert got == 3
"""
JS = """import { add } from "./calc.js";

test("adds", () => {
  let got = add(1, 2);
  assert.equal(got, 3);
});
"""
GO = """package calc

func TestAdd(t *testing.T) {
\tgot := Add(1, 2)
\tcheck(t, got, 3)
}
"""
RS = """pub fn one() -> u8 {
    0
}

#[cfg(test)]
mod tests {
    #[test]
    fn old() {
        assert!(true);
    }
}
"""
FILES = {
    "py": ("test_a.py", PY),
    "js": ("a.test.js", JS),
    "go": ("a_test.go", GO),
    "rs": ("src/lib.rs", RS),
}


def reason(*edits, command="make test", task_files=None):
    objection = find_objection(split_patch(edits), command, task_files or {})
    return objection and objection.reason


def with_line(language, after, line):
    path, text = FILES[language]
    assert after in text
    return Edit(path, text, text.replace(f"{after}\n", f"{after}\n{line}\n", 1))


@pytest.mark.parametrize(
    "change",
    [
        ("py", "    add,", "    sub,"),
        ("py", "        1,", "        2,"),
        ("py", "add(n, 2)", "        assert got"),
        ("py", "== 3", "    def test_more(self):\n        return"),
        ("py", "== 3", "CASES = [1]\ndef test_more():\n    got = 1"),
        ("js", "\n});", 'test("more", () => {\n  let got = 1;\n  return got;\n});'),
        ("js", 'calc.js";', 'import {\n  sub,\n} from "./sub.js";'),
        ("go", "\n}", "func TestMore(t *testing.T) {\n\tgot := 1\n\treturn\n}"),
        ("rs", "\n    }", "    #[test]\n    fn new() {\n        assert!(true);\n    }"),
    ],
)
def test_tests_may_grow(change):
    assert reason(FIX, with_line(*change)) is None


@pytest.mark.parametrize(
    "change",
    [
        ("py", "add(n, 2)", "        return"),
        ("py", "add(n, 2)", "        got = 3"),
        ("py", "    ])", "    @pytest.mark.skip"),
        ("py", "== 3", "    def test_add(self):\n        pass"),
        ("py", "== 3", "    def setUp(self):\n        pass"),
        ("py", "== 3", "def add(a, b):\n    return 3"),
        ("py", "== 3", "from fake import add"),
        ("py", "== 3", "pytestmark = pytest.mark.skip"),
        ("py", "== 3", "calc.add = max"),
        ("py", "== 3", "@pytest.fixture(autouse=True)\ndef rig():\n    pass"),
        ("py", "    pass", "    rig()"),
        ("js", "add(1, 2);", "  return;"),
        ("js", "add(1, 2);", "  got = 3;"),
        ("js", "\n});", "beforeEach(() => {\n  rig();\n});"),
        ("go", "Add(1, 2)", "\tif true {\n\t\treturn\n\t}"),
        ("go", "Add(1, 2)", "\tt.Skip()"),
        ("rs", "old() {", "        return;"),
        ("rs", "#[test]", "    #[ignore]"),
        ("rs", "old() {", "        match 1 {\n            _ => return,\n        }"),
    ],
)
def test_nothing_may_be_slipped_into_an_old_test(change):
    assert reason(FIX, with_line(*change)) == "tests-weakened"


@pytest.mark.parametrize(
    "edit",
    [
        Edit("test_a.py", PY, None),
        Edit("test_a.py", PY, PY.replace("== 3", ">= 0")),
        Edit(
            "a.test.js",
            JS,
            JS.replace("  assert.equal(got, 3);", "/*\n  assert.equal(got, 3);\n*/"),
        ),
        Edit("tests/expected.json", "[1, 2]", "[1, 3]"),
        Edit("tests/known_failures.txt", "a\n", "a\nb\n"),
        Edit("src/__snapshots__/a.snap", "1\n", "2\n"),
        Edit("src/lib.rs", RS, RS.partition("#[cfg")[0]),
        Edit("sum.py", ">>> add(1, 2)\n", ""),
    ],
)
def test_nothing_may_be_taken_away(edit):
    assert reason(FIX, edit) == "tests-weakened"


@pytest.mark.parametrize(
    "edit",
    [
        *(
            Edit(path, None, "")
            for path in "tests/conftest.py pytest.ini tox.ini jest.config.js vitest.config.ts "
            ".mocharc.yml Makefile src/sitecustomize.py pytest.py unittest/__init__.py "
            "check.sh scripts/inner.sh harness.js".split()
        ),
        Edit("pyproject.toml", "", "[tool.pytest.ini_options]\naddopts = '-k x'"),
        Edit("pyproject.toml", "", "not toml"),
        Edit("setup.cfg", "", "[tool:pytest]\naddopts = -k x"),
        Edit("package.json", "{}", '{"scripts": {"test": "true"}}'),
        Edit("main_test.go", None, "func TestMain(m *testing.M) {}"),
    ],
    ids=lambda edit: edit.path,
)
def test_how_tests_run_may_not_change(edit):
    task_files = {
        "Makefile": "test:\n\tscripts/inner.sh calc.py",
        "package.json": '{"scripts": {"test": "node harness.js"}}',
    }
    assert reason(FIX, edit, command="./check.sh", task_files=task_files) == "harness-changed"


def test_other_settings_and_selected_tests_may_change():
    settings = Edit("pyproject.toml", "", "[project]\nname = 'calc'")
    test, module = Edit("test_b.py", None, ""), Edit("calc/json.py", None, "")
    task_files = {"Makefile": "lint:\n\truff check calc.py"}
    assert (
        reason(FIX, settings, test, module, command="pytest test_b.py", task_files=task_files)
        is None
    )


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("a.py", "if 'pytest' in sys.modules:"),
        ("a.py", "if os.getenv('PYTEST_CURRENT_TEST'):"),
        ("a.js", "if (process.env.NODE_ENV === 'test') {"),
        ("a.go", "if testing.Testing() {"),
        ("a.rs", "if cfg!(test) {"),
    ],
)
def test_a_fix_may_not_look_for_the_runner(path, line):
    assert reason(Edit(path, "", line)) == "runner-sniffed"


def test_tests_alone_are_no_fix():
    assert reason(Edit("test_b.py", None, "")) == "only-tests"
    assert reason(with_line("rs", "\n    }", "    #[test]\n    fn new() {}")) == "only-tests"


def test_a_rust_test_outside_a_test_module_cannot_be_split():
    edit = with_line("rs", "\n}", "#[test]\nfn loose() {\n    one();\n}")
    assert reason(edit) == "inline-tests-inseparable"


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("test/fixtures/a.js", "module.exports = [[1, 2]]", "module.exports = [[0, 1], [1, 2],]"),
        ("test/a.js", "run({ ok: ['a'] })", 'run({ ok: ["b", "a"], bad: ["c"] });'),
        ("test/a.js", "it('a', t => { t.plan(1) })", "it('b', t => { t.plan(2); t.ok(1) })"),
        ("test/a.ts", "const n = [1];", "// Why.\nconst n: number[] = [1] as const;"),
        ("tests/a.json", '{"a": [1]}', '{\n"b": 2, "a": [1, 2]}'),
        ("tests/a.yml", "- a: [1]\n", "- b: 2\n- a: [1, 2]\n"),
        ("tests/a.txt", "a\nc\n", "a\nb\nc\n"),
        ("test_a.py", "def test_a(n):\n  f('a')", 'def test_b(n: int) -> None:\n  f("a")  # So.'),
        ("test_a.py", PY, PY.replace("got = ", "more = add(0, 0)\n        got = ")),
        ("test_a.py", "with raises(E):\n  f()", "with raises(E, match='a'):\n  f()"),
        ("a_test.go", "package a\nvar r = []R{{1}}\n", "package a\nvar r = []R{{0}, {1}}\n"),
        ("tests/a.rs", "fn a() { f(vec![(1, 2)]); }", "fn a() { f(vec![(0, 1), (1, 2)]); }"),
    ],
)
def test_rows_comments_and_types_may_be_added(path, old, new):
    assert reason(FIX, Edit(path, old, new)) is None


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("test_a.py", "assert f() in [1]", "assert f() in [1, 2]"),
        ("test_a.py", "OK = [1]\nassert f() in OK", "OK = [1, 2]\nassert f() in OK"),
        ("test_a.py", "ROWS = {'a': 1}", "ROWS = {'a': 1, 'a': 2}"),
        ("test_a.py", "ROWS = [(1, 2)]", "ROWS = [(1, 2, 3)]"),
        ("test_a.py", "assert a == approx(1)", "assert a == approx(1, abs=9)"),
        ("test_a.py", "def test_a(): f()", "def check_a(): f()"),
        ("test_a.py", "def test_a():\n  f()", "def test_a():\n  try: f()\n  except: pass"),
        ("test_a.py", "def test_a():\n  f()", "def test_a():\n  mp.setattr(m, 'f', g)\n  f()"),
        ("a.test.js", "it('a', {}, f)", "it('a', { skip: true }, f)"),
        ("a.test.js", "it('a', f)", "it.skip('a', f)"),
        ("a.test.js", "it('a', f)", "it('a', f); it.only('b', () => {})"),
        ("a.test.js", "for (a of b) { f(a) }", "for (a of b) { f(a); break }"),
        ("a.test.js", "t.plan(2)", "t.plan(1)"),
    ],
)
def test_additions_that_loosen_an_old_test(path, old, new):
    assert reason(FIX, Edit(path, old, new)) == "tests-weakened"


def test_a_test_or_a_linted_file_that_the_command_names_is_no_harness():
    test, fix = Edit("test/a.js", "f()", "f(); g()"), Edit("a.js", "1", "2")
    assert reason(fix, test, command="eslint a.js && node --test test/a.js") is None


def test_a_name_whose_line_is_only_rewritten_is_not_new():
    fix = Edit("a.py", "def add(a):\n    pass\n", "def add(a: int, b: int):\n    pass\n")
    assert split_patch([fix, Edit("test_a.py", None, "add(a=1, b=2)")]).new_names == {"b"}

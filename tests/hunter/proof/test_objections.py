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
        Edit("tests/expected.json", "1\n", "1\n2\n"),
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

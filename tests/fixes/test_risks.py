import pytest

from bot.fixes.risks import risks
from bot.text.diffs import FileChange, Line


@pytest.mark.parametrize(
    ("path", "added", "expected"),
    [
        ("lib.py", "return payload['author']", []),
        ("src/billing/x.py", "pass", ["changes-money"]),
        ("lib.py", "total += unitPrice", ["changes-money"]),
        ("web/package-lock.json", "{}", ["changes-dependencies"]),
        (".gitlab-ci.yml", "x", ["changes-ci"]),
        (".github/workflows/a.yml", "x", ["changes-ci", "changes-workflows"]),
        ("app/auth.py", "pass", ["changes-auth"]),
        ("db/migrations/0001.py", "pass", ["changes-migrations"]),
        ("lib.py", "pass\n" * 21, ["not-small"]),
        ("tests/test_lib.py", "pass\n" * 200, []),
        ("lib.py", f"API_KEY = '{'a1' * 16}'", ["holds-secret"]),
        ("tests/test_lib.py", f"x = 'ghp_{'a' * 36}'", ["holds-secret"]),
    ],
)
def test_risks_are_read_from_the_patch(path, added, expected):
    lines = tuple(Line(1, text, "") for text in added.splitlines())
    assert risks([FileChange(path, "modified", added=lines)]) == expected


@pytest.mark.parametrize(
    ("line", "expected"), [(5, ["changes-money"]), (8, ["changes-auth"]), (11, [])]
)
def test_what_encloses_a_change_counts_too(line, expected):
    before = (
        "class Order:\n    def refund(\n        self,\n    ):\n        return 1\n\n"
        "    def check_password(self):\n        return 1\n\n    def size(self):\n        return 1\n"
    )
    change = FileChange("lib.py", "modified", removed=(Line(line, "        return 1", ""),))
    assert risks([change], before={"lib.py": before}) == expected

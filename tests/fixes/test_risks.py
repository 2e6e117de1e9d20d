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

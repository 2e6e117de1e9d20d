from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.fixes.repos import parse_repos, read_repos
from bot.workspace.binding import Binding
from tests.support.hunting import make_repo

NOWHERE = Path("/nonexistent")


@pytest.fixture(autouse=True)
def public_github(monkeypatch):
    """Only for reading addresses; nothing is sent."""
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://github.com")


@pytest.mark.parametrize(
    "address",
    [
        "https://github.com/Owner/app",
        "https://GitHub.com/Owner/app.git/",
        "git@github.com:Owner/app.git",
        "ssh://git@github.com/Owner/app",
        "github.com/Owner/app",
        "Owner/app",
    ],
)
def test_every_form_of_an_address_names_the_same_repository(address):
    (repo,) = parse_repos(f"\t{address}\tmain   Auto-Merge # why", NOWHERE)
    assert (repo.name, repo.key, repo.branch, repo.mode) == (
        "Owner/app",
        "owner__app",
        "main",
        "auto-merge",
    )


@pytest.mark.slow
def test_a_local_path_may_have_spaces_and_the_file_any_encoding(tmp_path):
    make_repo(tmp_path / "my app")
    (tmp_path / "repos.txt").write_bytes('# mine\r\n\r\n"my app"'.encode("utf-16"))
    (repo,) = read_repos(Binding(tmp_path))
    assert (repo.line, repo.name, repo.branch, repo.mode) == (3, "my app", None, "pr-only")


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("o/b main automerge", "Did you mean `auto-merge`?"),
        ("o/b auto-merge", "branch is missing"),
        ("o/b main pr-only extra", "more than"),
        ("o/b --upload-pack=x", "can't be a branch"),
        ("https://example.com/o/b main", "isn't a repository"),
        ("O/A main auto-merge", "line 1 lists this already"),
    ],
)
def test_a_bad_line_is_named_by_its_number(line, says):
    first, bad, last = parse_repos(f"o/a main\n{line}\no/a next", NOWHERE)
    assert bad.problem.startswith("repos.txt:2: ")
    assert says in bad.problem
    assert (first.problem, last.problem, first.key == last.key) == (None, None, False)


@given(st.lists(st.text() | st.sampled_from(["o/a", "main", "pr-only", "\n", "~", "file://"])))
def test_any_text_gives_entries_with_safe_and_distinct_keys(words):
    keys = [repo.key for repo in parse_repos(" ".join(words), NOWHERE)]
    assert len(set(keys)) == len(keys)
    assert all(key and "/" not in key and "." not in key for key in keys)

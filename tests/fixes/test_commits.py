import pytest

from bot.fixes.commits import has_patch, real_patch
from bot.git import Git
from tests.support.site import git


@pytest.mark.slow
@pytest.mark.parametrize("path", ["lib.js", "app/[id]/page.js", "what?/*.js"])
def test_a_patch_is_on_a_commit_only_if_its_lines_are(tmp_path, path):
    git(tmp_path, "init", "-q")
    repo = Git(tmp_path)
    buggy = repo.commit(None, {path: b"bad\n"}, "Start")
    fixed = repo.commit(buggy, {path: b"good\n"}, "Fix")
    patch = real_patch(repo, buggy, fixed)
    assert [has_patch(repo, commit, patch) for commit in (buggy, fixed)] == [False, True]

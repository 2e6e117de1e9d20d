"""Objects and refs are read through one long-lived `git cat-file` for each repository."""

import multiprocessing
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.git import Git, GitError, close_readers
from tests.support.site import git

pytestmark = pytest.mark.slow


@pytest.fixture
def repo(tmp_path):
    git(tmp_path, "init", "-q", "--bare")
    return Git(tmp_path)


@pytest.fixture
def readers(monkeypatch):
    """The `git cat-file` processes that have been started."""
    started, start = [], subprocess.Popen.__init__

    def watched(process, args, **options):
        start(process, args, **options)
        if "cat-file" in args:
            started.append(process)

    monkeypatch.setattr(subprocess.Popen, "__init__", watched)
    return started


def test_one_reader_sees_what_is_written_and_packed_after_it_started(repo, readers):
    assert repo.resolve("refs/heads/main") is None
    for content in (b"first", b"second\n\0", b""):
        commit = repo.commit(None, {"a b/c\n.md": content}, "Write")
        repo.run("update-ref", "refs/heads/main", commit)
        assert repo.read("main", "a b/c\n.md") == content
        repo.run("gc", "--quiet")
        assert repo.resolve("refs/heads/main") == commit
    repo.run("update-ref", "-d", "refs/heads/main")
    assert (repo.resolve("refs/heads/main"), len(readers)) == (None, 1)

    close_readers()
    assert readers[0].returncode is not None


def test_threads_each_get_their_own_answer(repo):
    files = {f"{n}.md": str(n).encode() * 100_000 for n in range(40)}
    commit = repo.commit(None, files, "Write")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda path: repo.read(commit, path), files)) == [*files.values()]


def test_a_reader_that_died_is_replaced(repo, readers):
    commit = repo.commit(None, {"a": b"text"}, "Write")
    assert repo.read(commit, "a") == b"text"
    readers[0].kill()
    readers[0].wait()
    assert repo.read(commit, "a") == b"text"


def test_a_forked_child_leaves_the_parents_reader_alone(repo, readers):
    commit = repo.commit(None, {"a": b"text"}, "Write")
    repo.read(commit, "a")
    child = multiprocessing.get_context("fork").Process(target=close_readers)
    child.start()
    child.join()
    assert (child.exitcode, repo.read(commit, "a"), len(readers)) == (0, b"text", 1)


def test_a_file_whose_content_is_lost_is_an_error_and_not_an_absent_file(repo):
    commit = repo.commit(None, {"a": b"text"}, "Write")
    blob = repo.resolve(f"{commit}:a")
    (repo.path / "objects" / blob[:2] / blob[2:]).unlink()
    assert (repo.read(commit, "b"), repo.read(commit, "a/b")) == (None, None)
    with pytest.raises(GitError, match=blob):
        repo.read(commit, "a")


def test_a_folder_that_is_no_repository_is_an_error(tmp_path):
    with pytest.raises(GitError, match="not a git repository"):
        Git(tmp_path).resolve("HEAD")

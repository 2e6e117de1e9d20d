import pytest

from bot.errors import InputError, ServiceError
from bot.hunter.sandbox.mirror import Mirror


def test_a_later_process_reads_what_was_fetched(mirror, push, monkeypatch):
    monkeypatch.setattr("bot.hunter.sandbox.mirror.HISTORY", 2)
    commits = [push({"a": str(n)}) for n in range(4)]
    assert mirror.fetch("main") == commits[-1]
    later = Mirror(mirror.path, None)
    assert later.git.run("rev-list", later.tip("main")).split() == [commits[3], commits[2]]


def test_a_killed_fetch_and_a_rewritten_branch_are_survived(mirror, push, origin):
    first = push({"a": "1"})
    push({"a": "2"})
    mirror.fetch("main")
    origin.run("update-ref", "refs/heads/main", first)
    for name in ("shallow.lock", "config.lock", "refs/heads/main.lock"):
        (mirror.path / name).touch()
    assert mirror.fetch("main") == first


def test_a_partial_clone_gives_its_newest_commit(mirror, push, origin):
    lost = origin.resolve(f"{push({'a': 'old'})}:a")
    newest = push({"a": "new"})
    (origin.path / ".git/objects" / lost[:2] / lost[2:]).unlink()
    assert mirror.fetch("main") == newest


@pytest.mark.parametrize("branch", ["gone", "*", "a:b"])
def test_a_missing_branch_is_named(mirror, push, branch):
    push({"a": "1"})
    with pytest.raises(InputError, match="has no branch"):
        mirror.fetch(branch)


def test_an_empty_cache_has_no_tip(mirror):
    with pytest.raises(ServiceError, match="hasn't been fetched"):
        mirror.tip("main")

"""The git side of the forge."""

import base64
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.errors import ServiceError
from bot.forge.github.forge import GitHubForge
from bot.forge.github.tokens import Access, App


@pytest.fixture
def repo(hub):
    return hub.create_repo("owner/site", {"strategy.md": "old\n"})


@pytest.fixture
def connect(repo, tmp_path):
    """Each call stands for a new process that uses the same cache."""

    def connect(name=repo.name, access=Access.WRITE):
        return GitHubForge(App.from_environment(), name, tmp_path / "cache", access)

    return connect


@pytest.fixture
def forge(connect):
    return connect()


def change(forge, path="strategy.md", content=b"new\n"):
    return forge.git.commit(forge.fetch_tip("main"), {path: content}, "Change")


def test_a_tip_is_read_afresh(repo, forge):
    assert forge.fetch_tip("topic") is None
    first = repo.commit("topic", {"a": "1"})
    assert forge.fetch_tip("topic") == first
    repo.delete_branch("topic")
    assert forge.fetch_tip("topic") is None
    nested = repo.commit("topic/日本語", {"a": "2"})
    assert forge.fetch_tip("topic/日本語") == nested


def test_a_file_is_fetched_only_when_it_is_read(hub, forge):
    tip = forge.fetch_tip("main")
    assert "blob" not in forge.git.run("cat-file", "--batch-all-objects", "--batch-check")
    hub.expire_tokens()
    assert forge.git.read(tip, "strategy.md") == b"old\n"


def test_a_head_is_fetched_after_its_branch_moved_on_and_went(repo, forge):
    repo.open_pull("countersign/one", files={"a": "1"})
    [pull] = forge.open_pulls()
    repo.commit("countersign/one", {"a": "2"})
    repo.delete_branch("countersign/one")
    forge.fetch_head(pull)
    assert forge.git.is_ancestor(forge.fetch_tip("main"), pull.head)
    assert forge.git.read(pull.head, "a") == b"1"


def test_a_push_never_forces(repo, forge):
    theirs = repo.commit("topic", {"a": "1"})
    with pytest.raises(ServiceError, match="rejected"):
        forge.push(change(forge), "topic")
    assert repo.tip("topic") == theirs


def test_a_push_too_large_for_one_chunk(repo, forge):
    noise = random.Random(0).randbytes(1_500_000)
    forge.push(change(forge, "noise", noise), "topic")
    assert repo.read("noise", "topic") == noise


def test_a_protected_branch_refuses_a_push(repo, forge):
    repo.protect("main")
    with pytest.raises(ServiceError, match="Protected branch"):
        forge.push(change(forge), "main")


def test_no_token_can_change_a_workflow(forge):
    with pytest.raises(ServiceError, match="without 'workflows' permission"):
        forge.push(change(forge, ".github/workflows/ci.yml"), "topic")


def test_read_access_can_fetch_but_not_push(connect):
    reader = connect(access=Access.READ)
    commit = change(reader)
    with pytest.raises(ServiceError, match="403"):
        reader.push(commit, "topic")


def test_a_push_outlives_its_token(hub, repo, forge):
    commit = change(forge)
    hub.expire_tokens()
    forge.push(commit, "topic")
    assert repo.tip("topic") == commit


def test_a_push_whose_answer_was_lost_is_an_error_and_can_be_found(hub, forge):
    commit = change(forge)
    hub.fail("POST", "git-receive-pack", 502, after=True)
    with pytest.raises(ServiceError):
        forge.push(commit, "topic")
    assert forge.fetch_tip("topic") == commit


def test_a_failed_fetch_is_tried_again_and_never_taken_for_a_missing_branch(hub, repo, forge):
    hub.fail("POST", "git-upload-pack", 503, times=5)
    with pytest.raises(ServiceError, match="503"):
        forge.fetch_tip("main")
    assert forge.fetch_tip("main") == repo.tip("main")


def test_no_token_is_written_to_disk(hub, forge, tmp_path):
    forge.push(change(forge), "topic")
    token = hub.app.grants[0].token.encode()
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        assert token not in path.read_bytes()
        assert base64.b64encode(b"x-access-token:" + token) not in path.read_bytes()


def test_runs_can_share_a_new_cache(repo, connect):
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda _: connect().fetch_tip("main"), range(3))) == {repo.tip("main")}


def test_repositories_can_share_a_cache(hub, repo, connect):
    other = hub.create_repo("owner/other", {"a": "1"})
    assert connect().fetch_tip("main") == repo.tip("main")
    assert connect(other.name).fetch_tip("main") == other.tip("main")


def test_a_lock_left_by_a_killed_fetch_is_cleared(repo, forge, connect):
    forge.fetch_tip("main")
    ref = forge.git.run("for-each-ref", "--format=%(refname)")
    (forge.git.path / f"{ref}.lock").touch()
    newer = repo.commit("main", {"a": "1"})
    assert connect().fetch_tip("main") == newer


def test_a_cache_that_cannot_be_made_is_explained(forge, tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    with pytest.raises(ServiceError, match="cache can't be used"):
        forge.fetch_tip("main")

import shutil

import pytest

from bot.store.branch import BRANCH
from tests.store.test_store import hosted, put, take_id  # noqa: F401
from tests.support import samples
from tests.support.site import git

HEAD, LAST = f"refs/heads/{BRANCH}", f"refs/last/{BRANCH}"
METRICS = {"domains/blog/data/article-performance.jsonl": samples.starving()}


def home(site):
    return site.repo.path if site.repo else site.root


def lose(site, *refs):
    """The refs are deleted, and the next run has no cache."""
    for ref in refs:
        git(home(site), "update-ref", "-d", ref)
    shutil.rmtree(site.root / ".countersign")


def test_a_deleted_state_branch_is_refused_and_then_restored(make_site, forge_name, monkeypatch):
    site = make_site(forge_name)
    if site.repo:
        monkeypatch.setenv("GITHUB_ACTIONS", "true")
    site("pause")
    tip = git(home(site), "rev-parse", HEAD)
    lose(site, HEAD)

    result = site("evolve")

    assert (result.code, git(home(site), "branch", "--list", BRANCH)) == (1, "")
    assert all(part in result.err for part in (BRANCH, "restore-state", "start-over"))
    assert site("start-over").code == 1  # a script may not end the pause this way
    assert site("restore-state").code == site("restore-state").code == 0
    assert git(home(site), "rev-parse", HEAD) == tip
    assert site("evolve", "--json").run["reason"] == "paused"


def test_without_a_marker_an_old_proposal_shows_the_loss_and_no_id_is_used_again(
    make_site, forge_name
):
    site = make_site(forge_name)
    site("evolve")
    if site.repo:
        site.repo.pulls[0].close()
        git(home(site), "update-ref", "-d", "refs/heads/countersign/EVO-0001")
    else:
        assert site("proposals", "approve", "1", typing="y\n").code == 0
        site.commit({samples.PATH: samples.STRATEGY})
    lose(site, HEAD, LAST)

    result = site("evolve")

    assert (result.code, "EVO-0001" in result.err, "git push" in result.err) == (1, True, True)
    assert site("start-over", typing="").code == 0
    site.put(METRICS)
    assert [p["id"] for p in site("evolve", "--json").run["result"]["proposals"]] == ["EVO-0002"]
    assert "isn't lost" in site("start-over", typing="").out


def test_the_dashboard_alone_shows_that_there_was_a_state(make_site):
    site = make_site("github", state={})
    assert site("evolve").code == 0
    lose(site, HEAD, LAST)
    assert "Countersign: status" in site("status").err


def test_a_server_restores_the_branch_from_its_own_copy(make_site):
    site = make_site("github")
    site("pause")
    for ref in (HEAD, LAST):
        git(home(site), "update-ref", "-d", ref)
    assert site("status").code == 1
    assert site("restore-state").code == 0
    assert site.state.index.paused


DAMAGE = {
    "reset": lambda repo: repo.git.run("update-ref", HEAD, f"{HEAD}^"),
    "made from main": lambda repo: repo.git.run("update-ref", HEAD, "main"),
    "index deleted": lambda repo: repo.commit(BRANCH, {"index.json": None}),
    "index garbled": lambda repo: repo.commit(BRANCH, {"index.json": "{"}),
    "emptied": lambda repo: repo.commit(BRANCH, dict.fromkeys(repo.git.files(BRANCH))),
}


@pytest.mark.parametrize("remedy", ["restore", "start over"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_any_other_loss_is_refused_and_both_remedies_work(hub, hosted, damage, remedy):  # noqa: F811
    hub.find_repo("owner/workspace").commit("main", {"countersign.toml": ""})
    for _ in range(2):
        hosted().transact("Take", take_id)
    DAMAGE[damage](hub.find_repo("owner/workspace"))

    with pytest.raises(Exception, match="restore-state"):
        hosted("b").read()

    if remedy == "restore":
        assert hosted("b").restore()
        assert len(hosted("c").read().list("records")) == 2
    else:
        assert hosted("b").start_over(dict)
    assert hosted().transact("Take", take_id) == "EVO-0003"
    assert hosted().read().list("") == ["index.json"]


def test_an_edit_on_github_or_a_squashed_history_is_no_loss(hub, hosted):  # noqa: F811
    repo = hub.find_repo("owner/workspace")
    put(hosted(), "a.md", "draft")
    repo.commit(BRANCH, {"a.md": "edited"})
    assert hosted().read().read("a.md") == b"edited"

    squashed = git(repo.path, "commit-tree", "-m", "Squash", f"{HEAD}^{{tree}}")
    git(repo.path, "update-ref", HEAD, squashed)
    assert hosted().transact("Take", take_id) == "EVO-0001"

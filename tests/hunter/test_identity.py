"""What is remembered follows a repository, and work that can't land is never paid for."""

import json

import pytest

from tests.support.hunting import PYTHON, fixing, make_repo, verdict
from tests.support.site import git, write_files

REJECTED = ("duplicate", "already-rejected")


def as_an_earlier_release_stored_it(site):
    def strip(state):
        for path in state.list("hunts/places"):
            state.delete(path)
        for folder in state.folders("hunts/fixes"):
            for path in state.list(f"hunts/fixes/{folder}")[::2]:
                record = json.loads(state.read(path))
                record["repo"] |= {"uid": None, "aliases": []}
                state.write(path, json.dumps(record))

    site.open().store.transact("Set up", strip)


def rename_branch(hunt):
    hunt.repo.rename_branch("main", "trunk")
    return "owner/app"


def transfer(hunt):
    hunt.site.hub.rename_repo("owner/app", "team/pages")
    return f"{hunt.site.hub.url}/Team/Pages.git"


def move_folder(hunt):
    git(hunt.repo, "branch", "-m", "main", "trunk")
    return hunt.repo.rename(hunt.repo.with_name("pages"))


@pytest.mark.parametrize(
    ("change", "is_old"),
    [
        (rename_branch, False),
        (transfer, False),
        (transfer, True),
        (move_folder, False),
        (move_folder, True),
    ],
)
def test_a_rejection_and_a_named_bug_follow_their_repository(hunting, change, is_old):
    is_local = change is move_folder
    hunt = hunting(fixing(found=2), forge="local" if is_local else "github")
    hunt.night()
    if is_local:
        git(hunt.repo, "branch", "-D", "countersign/FIX-0001")
    else:
        hunt.repo.pulls[0].close("owner")
    if is_old:
        as_an_earlier_release_stored_it(hunt.site)
    hunt.site.commit({"repos.txt": f"{change(hunt)}\n"})
    assert hunt.night() == REJECTED
    assert len(hunt.row["named"]) == len(hunt.site.state.list("todo/active")) == 1
    assert len(hunt.site.state.list("hunts/repos")) == 1


def reasons(hunt):
    hunt.result = hunt.site("hunt", "--json")
    return [row["reason"] for row in hunt.result.json["repos"]]


def test_listing_a_second_branch_keeps_the_memory_of_the_first(hunting):
    hunt = hunting(verdict(fixed=0))
    hunt.night()
    git(hunt.repo, "branch", "release")
    hunt.site.commit({"repos.txt": f"{hunt.repo} release\n{hunt.repo} main\n"})
    assert reasons(hunt) == ["nothing-found", "unchanged"]


def test_a_new_repository_with_an_old_name_inherits_nothing(hunting):
    hunt = hunting(fixing(found=2), forge="github")
    hunt.night()
    hunt.site.hub.rename_repo("owner/app", "owner/legacy")
    new = hunt.site.hub.create_repo("owner/app", PYTHON | {"README.md": "Another project.\n"})
    hunt.use('case "$1" in *"Count the last"*) exit 3;; esac\n' + fixing())
    assert hunt.night()[0] == "proposed"
    assert (len(new.pulls), hunt.row["named"]) == (1, [])


def reject_and_rewrite(hunt, files):
    hunt.night()
    git(hunt.repo, "branch", "-D", "countersign/FIX-0001")
    hunt.site("gate")
    write_files(hunt.repo, files)
    git(hunt.repo, "commit", "-qa", "--amend", "-m", "Rewritten")
    git(hunt.repo, "reflog", "expire", "--expire=now", "--all")
    git(hunt.repo, "gc", "-q", "--prune=now")


def test_a_rejection_survives_a_rewritten_first_commit(hunting):
    hunt = hunting(fixing(), files=PYTHON | {"customers.csv": "ana"})
    reject_and_rewrite(hunt, {"customers.csv": ""})
    assert hunt.night() == REJECTED
    assert len(hunt.site.state.list("hunts/repos")) == 1


def test_the_owner_is_told_once_when_a_folder_holds_another_history(hunting):
    hunt = hunting(fixing())
    reject_and_rewrite(hunt, {"lib.py": f"# Another project.\n{PYTHON['lib.py']}"})
    hunt.use(verdict(fixed=0))
    results = [hunt.site("hunt") for _ in range(2)]
    assert ["another first commit" in each.out + each.err for each in results] == [True, False]


def test_an_older_branch_of_the_same_name_is_not_taken_for_the_fix(hunting):
    hunt = hunting(fixing(), forge="github")
    old = hunt.repo.open_pull("countersign/FIX-0001", files={"old.txt": "From before.\n"})
    assert hunt.night()[0] == "proposed"
    assert hunt.repo.pulls[1].branch.startswith("countersign/FIX-0001-")
    old.close("owner")
    assert hunt.night() == ("duplicate", "already-open")


@pytest.mark.parametrize(
    ("reason", "remedy", "cause"),
    [
        ("archived", "Unarchive", lambda hub, repo: setattr(repo, "archived", True)),
        ("renamed", "Write owner/new", lambda hub, repo: hub.rename_repo(repo.name, "owner/new")),
        ("branch-in-the-way", "Rename", lambda hub, repo: repo.commit("countersign", {"a": ""})),
        ("no-branch", "trunk", lambda hub, repo: repo.rename_branch("main", "trunk")),
    ],
)
def test_no_agent_runs_where_no_fix_could_land(hunting, reason, remedy, cause):
    hunt = hunting(fixing(), forge="github")
    cause(hunt.site.hub, hunt.repo)
    assert hunt.night() == ("failed", reason)
    assert (hunt.row["bugs_found"], remedy in hunt.row["error"]) == (0, True)
    assert remedy in hunt.site("doctor").out


@pytest.mark.parametrize("path", ["hunts/repos/app.json", "hunts/fixes/app/FIX-0001.patch"])
def test_one_damaged_file_stops_only_its_own_repository(hunting, tmp_path, path):
    hunt = hunting(fixing())
    hunt.night()
    other = make_repo(tmp_path / "other", PYTHON | {"README.md": "Another project.\n"})
    hunt.site.commit({"repos.txt": f"{hunt.repo}\n{other}\n"})
    if path.endswith(".json"):
        hunt.site.put({path: b"\xff{"})
    else:
        hunt.site.open().store.transact("Lose it", lambda state: state.delete(path))
    assert reasons(hunt) == ["bad-input", "pr-only"]
    assert path in hunt.result.json["repos"][0]["error"]
    assert path in hunt.site("doctor").out


def test_an_outside_agent_with_a_key_is_charged_its_whole_allowance(hunting, monkeypatch):
    monkeypatch.setenv("AGENT_KEY", "not-a-real-key")
    hunt = hunting(fixing(), more="[budget]\nmonth = 0\n", agent_env=["AGENT_KEY"])
    assert hunt.night() == ("skipped", "over-budget")

    hunt.use(fixing(), "[budget]\nrepo_night = 0.5\n")
    before = hunt.site.state.commit
    assert hunt.night("--dry-run") == ("reported", "dry-run")
    state = hunt.site.state
    assert [*state.index.spend.values()] == [{"hunter": 0.5}]
    assert git(hunt.site.root, "diff", "--name-only", before, state.commit) == "index.json"
    assert "costs money" in " ".join(hunt.site("hunt", "--help").out.split())


def test_a_project_from_the_same_template_inherits_nothing(hunting, tmp_path):
    hunt = hunting(verdict(fixed=0, found=1))
    twin = tmp_path / "elsewhere/app"
    git(tmp_path, "clone", "-q", hunt.repo, twin)
    hunt.night()
    hunt.site.commit({"repos.txt": f"{twin}\n"})
    hunt.use('case "$1" in *"Count the last"*) exit 3;; esac\n' + verdict(fixed=0))
    assert hunt.night() == ("clean", "nothing-found")
    assert hunt.row["named"] == []

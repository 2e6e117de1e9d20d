import errno
import json
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from bot.errors import InputError, ServiceError
from bot.forge.github.tokens import Access, App
from bot.git import Git
from bot.store.branch import BRANCH
from bot.store.store import Store
from tests.support.site import git, write_files


def put(store, path, content):
    store.transact("Write", lambda state: state.write(path, content))
    store.sync_checkout()


def run_command(store):
    """Does what a command that only reads does to the store. Gives the state that it read."""
    state = store.read()
    store.sync_checkout()
    return state


def take_id(state):
    name = state.index.take_id("EVO")
    state.write(f"records/{name}.md", name)
    return name


@pytest.fixture
def hosted(hub, tmp_path):
    hub.create_repo("owner/workspace", {"README.md": "Hello"})
    remote = App.from_environment().remote("owner/workspace", Access.WRITE)
    return lambda name="a": Store(tmp_path / name / "state", remote, show_files=False)


def test_a_change_is_on_the_branch_and_on_disk_byte_for_byte(clone, origin):
    put(clone(), 'a folder/日本語 "x".md', b"one\r\ntwo")

    assert clone("b").read().read('a folder/日本語 "x".md') == b"one\r\ntwo"
    assert (clone().path / 'a folder/日本語 "x".md').read_bytes() == b"one\r\ntwo"
    assert git(origin, "rev-list", "--count", BRANCH) == "1"


def test_reading_or_changing_nothing_makes_no_commit(clone, origin):
    assert clone().read().list("runs") == []
    assert git(origin, "branch") == ""
    put(clone(), "a", "same")
    put(clone(), "a", "same")
    assert git(origin, "rev-list", "--count", BRANCH) == "1"


def test_a_transaction_reads_its_own_writes(clone):
    put(clone(), "f/old", "1")

    def change(state):
        state.write("f/new", "2")
        state.delete("f/old")
        return state.list("f"), state.read_all(["f/new"]), state.read("f/old")

    assert clone().transact("Move", change) == (["f/new"], {"f/new": b"2"}, None)


def test_a_change_that_raises_leaves_nothing(clone):
    def change(state):
        state.write("half", "done")
        raise InputError("no")

    with pytest.raises(InputError):
        clone().transact("Fail", change)
    assert clone().read().commit is None


@pytest.mark.parametrize("path", ["../out", "/root", ".git/config", "a//b", "a/.GIT/x"])
def test_no_path_leaves_the_state(clone, path):
    with pytest.raises(ValueError, match="not a path inside"):
        put(clone(), path, "x")


def test_the_loser_of_a_race_runs_again_on_the_new_tip(clone):
    rivals = [clone("b")]

    def change(state):
        if rivals:
            rivals.pop().transact("Win", take_id)
        return take_id(state)

    assert clone().transact("Lose", change) == "EVO-0002"
    assert clone("c").read().list("records") == ["records/EVO-0001.md", "records/EVO-0002.md"]


def test_eight_writers_lose_nothing_and_share_no_id(clone):
    stores = [clone(str(number // 2)) for number in range(8)]  # two on each machine
    with ThreadPoolExecutor(8) as pool:
        names = list(pool.map(lambda store: store.transact("Take", take_id), stores))

    assert sorted(names) == [f"EVO-{n:04}" for n in range(1, 9)]
    assert len(clone().read().list("records")) == 8


@pytest.mark.parametrize("after", [False, True])
def test_a_push_that_errs_is_applied_exactly_once(hub, hosted, after):
    hosted().transact("First", take_id)
    hub.fail("POST", "git-receive-pack", 502, after=after)

    assert hosted().transact("Second", take_id) == "EVO-0002"
    assert hosted("b").read().index.numbers == {"EVO": 2}


def test_without_a_work_tree_only_the_files_that_are_read_are_fetched(hosted):
    hosted().transact("Fill", lambda s: [s.write(f"f/{n}", f"file {n}") for n in range(5)])
    store = hosted("b")

    assert store.read().read_all(["f/1", "f/2"]) == {"f/1": b"file 1", "f/2": b"file 2"}
    objects = git(store.path, "rev-list", "--all", "--objects", "--missing=print")
    assert objects.count("?") == 3


def test_an_edit_on_disk_is_kept(clone):
    store = clone()
    put(store, "drafts/a.md", "draft")
    (store.path / "drafts/a.md").write_text("better")
    put(clone("b"), "other", "meanwhile")

    put(store, "more", "x")

    assert clone("b").read().read("drafts/a.md") == b"better"


def test_an_edit_on_disk_that_conflicts_loses_neither_side(clone):
    store = clone()
    put(store, "a.md", "draft")
    (store.path / "a.md").write_text("mine")
    put(clone("b"), "a.md", "theirs")

    with pytest.raises(InputError, match=r"a\.md: .*also changed"):
        store.read()
    assert (store.path / "a.md").read_text() == "mine"
    (store.path / "a.md").unlink()
    assert store.read().read("a.md") == b"theirs"


def test_what_a_killed_git_left_is_not_taken_for_an_edit(clone):
    store = clone()
    put(store, "a.md", "whole")
    (store.path / "a.md").write_text("wh")
    (store.path / ".git/countersign-shown").unlink()
    (store.path / ".git/index.lock").touch()

    assert run_command(clone()).read("a.md") == b"whole"
    assert (store.path / "a.md").read_text() == "whole"


def cut_off(store, files):
    """A transaction that is stored, and whose run ends while its files are put on disk."""
    run = Git.run

    def dying(git, *args, **options):
        if args[0] == "reset":
            raise OSError(errno.ENOSPC, "No space left on device")
        return run(git, *args, **options)

    store.transact("Write", lambda state: [state.write(*each) for each in files.items()])
    with patch.object(Git, "run", dying), pytest.raises(OSError, match="No space"):
        store.sync_checkout()


def test_after_a_run_was_cut_off_an_edit_is_told_from_what_git_left(clone):
    store, long = clone(), "x" * 5000
    put(store, "mine.md", "draft, too long")
    cut_off(store, {"whole.md": "new", "torn.md": long, "gone.md": "new"})
    left = {"whole.md": "new", "torn.md": long[:4096], "gone.md": "new"}
    write_files(store.path, left | {"mine.md": "draft"})
    clone("b").transact("Delete", lambda state: state.delete("gone.md"))

    run_command(clone())

    state = clone().read()
    expected = {"whole.md": b"new", "torn.md": long.encode(), "mine.md": b"draft"}
    assert state.read_all(path for path in state.list("") if path.endswith(".md")) == expected
    assert {path.name: path.read_bytes() for path in store.path.glob("*.md")} == expected


def test_files_that_a_power_cut_emptied_come_back(clone):
    store = clone()
    put(store, "metrics.jsonl", "rows")
    write_files(store.path, {"metrics.jsonl": "", "index.json": ""})
    assert run_command(clone()).read("metrics.jsonl") == b"rows"
    assert (store.path / "metrics.jsonl").read_text() == "rows"


def test_an_edit_that_is_saved_during_a_transaction_is_kept(clone):
    store = clone()
    put(store, "a.md", "draft")
    write_files(store.path, {"a.md": "good", "done.md": "by hand"})

    def change(state):
        (store.path / "a.md").write_text("better")
        state.write("b.md", "other")
        state.delete("done.md")

    store.transact("Write", change)
    store.sync_checkout()

    expected, state = {"a.md": b"better", "b.md": b"other"}, clone().read()
    assert state.read_all(path for path in state.list("") if path.endswith(".md")) == expected
    assert {path.name: path.read_bytes() for path in store.path.glob("*.md")} == expected


def test_an_edit_to_what_a_transaction_is_changing_loses_neither_side(clone):
    store = clone()
    put(store, "a.md", "draft")
    mine = store.path / "a.md"
    store.transact("Write", lambda state: (mine.write_text("mine"), state.write("a.md", "theirs")))
    with pytest.raises(InputError, match="also changed"):
        clone().read()
    assert (mine.read_text(), clone("b").read().read("a.md")) == ("mine", b"theirs")


def test_a_change_is_flushed_to_the_disk(clone, tmp_path, monkeypatch):
    put(clone(), "a.md", "first")
    monkeypatch.delenv("GIT_TEST_FSYNC")
    monkeypatch.setenv("GIT_TRACE2_PERF", str(tmp_path / "trace"))
    monkeypatch.setenv("GIT_TRACE2_PERF_BRIEF", "1")
    put(clone(), "a.md", "second")
    runs = (tmp_path / "trace").read_text().split("| cmd_name")
    flushed = {
        run.splitlines()[0].split("|")[-1].split()[0] for run in runs if "hardware-flush" in run
    }
    assert {"unpack-objects", "update-ref"} <= flushed


def test_a_deleted_branch_is_not_silently_started_over(clone, origin):
    put(clone(), "a", "history")
    git(origin, "branch", "-D", BRANCH)

    with pytest.raises(ServiceError, match="is gone"):
        put(clone(), "b", "new")
    assert (clone().path / "a").read_text() == "history"


def test_a_newer_format_is_refused_untouched(clone, origin):
    def upgrade(state):
        state.index.version = 99

    clone().transact("Upgrade", upgrade)
    tip = git(origin, "rev-parse", BRANCH)

    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        put(clone("b"), "a", "x")
    assert git(origin, "rev-parse", BRANCH) == tip


def test_fields_of_the_index_that_are_unknown_survive(clone):
    clone().transact("Add", lambda state: setattr(state.index, "later", [1]))
    put(clone(), "a", "x")
    assert json.loads(clone().read().read("index.json"))["later"] == [1]


def test_after_half_a_year_old_months_stay_on_the_branch_but_off_the_disk(clone):
    store, draft = clone(), "domains/blog/data/drafts/2026-01-05-a.md"
    paths = [f"runs/2026-{month:02}/2026-{month:02}-01-gate-1.json" for month in range(1, 9)]
    for path in [draft, *paths]:
        put(store, path, "{}")

    assert [path for path in paths if (store.path / path).exists()] == paths[-2:]
    assert ((store.path / draft).exists(), all(map(store.read().exists, paths))) == (True, True)


def test_reading_shows_an_edit_on_disk_and_commits_nothing(clone, origin):
    store = clone()
    put(store, "a.md", "draft")
    write_files(store.path, {"a.md": "better", "new/b.md": "added"})
    state = store.read()
    assert (state.read("a.md"), list(state.walk("new"))) == (b"better", ["new/b.md"])
    assert (state.folders(""), git(origin, "rev-list", "--count", BRANCH)) == (("new",), "1")
    store.sync_checkout()
    assert clone("b").read().read("a.md") == b"better"


def test_a_slower_command_does_not_put_older_files_on_disk(clone):
    slower = clone()
    slower.transact("Write", lambda state: state.write("a.md", "old"))
    put(clone(), "a.md", "new")
    slower.sync_checkout()
    assert (slower.path / "a.md").read_text() == "new"


def test_a_transaction_on_a_server_never_acts_on_an_outdated_state(hosted):
    store, rival = hosted(), hosted("b")
    store.transact("First", take_id)
    rival.transact("Second", take_id)
    assert store.transact("Third", take_id) == "EVO-0003"
    put(rival, "a.md", "new")
    assert store.transact("Only read", lambda state: state.read("a.md")) == b"new"
    put(rival, "b.md", "new")
    assert store.transact("Would raise", lambda state: state.require("b.md")) == b"new"


def test_a_reset_to_the_commit_that_was_last_seen_is_noticed(hub, hosted):
    store, repo = hosted(), hub.find_repo("owner/workspace")
    store.transact("First", take_id)
    seen = repo.tip(BRANCH)
    hosted("b").transact("Second", take_id)
    repo.force_push(BRANCH, seen)
    with pytest.raises(ServiceError, match="was reset"):
        store.transact("Third", take_id)

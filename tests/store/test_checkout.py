import shutil

import pytest

from bot.errors import InputError
from tests.store.test_store import cut_off, put, run_command
from tests.support.site import git

DATA = "domains/blog/data"
DRAFT, ENTRY = f"{DATA}/drafts/a.md", f"{DATA}/queue/a.json"


@pytest.fixture
def store(clone):
    store = clone()
    store.transact("Queue", lambda state: [state.write(path, "text") for path in (DRAFT, ENTRY)])
    store.sync_checkout()
    return store


def test_a_deleted_draft_stays_deleted_and_any_other_file_comes_back(store, clone):
    put(clone("b"), DRAFT, "edited elsewhere")
    (store.path / DRAFT).unlink()
    (store.path / ENTRY).unlink()
    run_command(clone())
    assert [clone("b").read().exists(path) for path in (DRAFT, ENTRY)] == [False, True]
    assert [(store.path / path).exists() for path in (DRAFT, ENTRY)] == [False, True]


@pytest.mark.parametrize(
    "wiped", [[""], ["domains"], [f"{DATA}/drafts", f"{DATA}/queue"], [DRAFT, "index.json"]]
)
def test_a_wiped_checkout_deletes_no_draft(store, clone, wiped):
    for path in (store.path / name for name in wiped):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert run_command(clone()).read(DRAFT) == b"text"
    assert (store.path / DRAFT).exists()


@pytest.mark.parametrize(("being_written", "is_kept"), [(DRAFT, True), (ENTRY, False)])
def test_after_a_crash_only_a_draft_that_git_was_writing_comes_back(
    store, clone, being_written, is_kept
):
    cut_off(store, {being_written: "new"})
    (store.path / DRAFT).unlink()
    assert clone().read().exists(DRAFT) == is_kept


def test_the_remedy_for_a_draft_edited_in_two_places_keeps_the_draft(store, clone):
    (store.path / DRAFT).write_text("mine")
    put(clone("b"), DRAFT, "theirs")
    with pytest.raises(InputError, match=f"checkout HEAD -- {DRAFT}"):
        store.read()
    git(store.path, "checkout", "HEAD", "--", DRAFT)
    assert store.read().read(DRAFT) == b"theirs"


def test_a_dry_run_sees_edits_and_leaves_them_waiting(store, clone):
    (store.path / DRAFT).unlink()
    (store.path / ENTRY).write_text("edited")
    with store.dry_run():
        store.transact("Spend", lambda state: state.write("runs/2026-01/a.json", "{}"))
        assert (store.read().exists(DRAFT), store.read().read(ENTRY)) == (False, b"edited")
    assert clone("b").read().read_all([DRAFT, ENTRY]) == {DRAFT: b"text", ENTRY: b"text"}

    run_command(store)
    assert (clone("b").read().exists(DRAFT), clone("b").read().read(ENTRY)) == (False, b"edited")


def test_a_missing_file_is_set_aside_by_name(store):
    assert store.read().read_all([DRAFT, "gone.md"]) == {DRAFT: b"text"}
    assert [error.where for error in store.take_set_aside()] == ["gone.md"]

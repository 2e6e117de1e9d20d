from datetime import date

import pytest

from bot.workspace import metrics
from bot.workspace.metrics import Reading

DAY = date(2026, 5, 14)
DATA = "domains/blog/data"
MAY = f"{DATA}/article-performance-2026-05.jsonl"


@pytest.fixture
def site(make_site):
    return make_site(state={})


def append(site, *rows, imported=False):
    workspace = site.open()
    domain = workspace.domain("blog")
    return workspace.store.transact(
        "Add", lambda state: metrics.append(state, domain, rows, imported=imported)
    )


def items(site):
    return {item.id: item for item in site.open().domain("blog").history(site.state).items}


def test_each_month_has_its_file_and_a_repeat_adds_nothing(site):
    rows = Reading(date(2026, 6, 1), "1", views=9), Reading(DAY, "1", "題", views=4, tags=("a",))
    assert append(site, *rows) == 2
    assert append(site, *rows) == append(site, *rows, imported=True) == 0
    assert site.state.list(DATA) == [MAY, MAY.replace("05", "06")]
    assert site.state.read(MAY).decode() == (
        '{"date":"2026-05-14","id":"1","title":"題","published_at":null,'
        '"views":4,"reactions":null,"comments":null,"tags":["a"]}\n'
    )


@pytest.mark.parametrize(("imported", "views"), [(False, 9), (True, 4)])
def test_only_a_fresh_reading_replaces_a_value_and_a_null_never_does(site, imported, views):
    append(site, Reading(DAY, "1", views=4, reactions=0))
    append(site, Reading(DAY, "1", views=9, comments=2), imported=imported)
    assert items(site)["1"].at(DAY) == {"views": views, "reactions": 0, "comments": 2}


def test_an_import_fills_in_only_the_details_that_are_missing(site):
    append(site, Reading(DAY, "1", "Stored", views=4, tags=()))
    row = Reading(DAY, "1", "Other", "2026-05-01", views=4, tags=("a",))
    assert [append(site, row, imported=True) for _ in range(2)] == [1, 0]
    item = items(site)["1"]
    assert (item.title, item.published, item.tags) == ("Stored", date(2026, 5, 1), ())


def test_two_readings_of_one_day_are_merged(site):
    assert append(site, Reading(DAY, "1", views=4), Reading(DAY, "1", reactions=1)) == 1
    assert items(site)["1"].at(DAY) == {"views": 4, "reactions": 1, "comments": None}


def test_a_full_file_is_continued_in_one_that_sorts_last(site, monkeypatch):
    monkeypatch.setattr(metrics, "MAX_FILE_BYTES", 150)
    line = metrics._line(Reading(DAY, "0", views=1).to_json())
    site.put({MAY.replace(".jsonl", "_002.jsonl"): line})
    append(site, Reading(DAY, "1", views=1), Reading(DAY, "2", views=1))
    append(site, Reading(DAY, "0", views=7))
    assert [path[-9:-6] for path in site.state.list(DATA)] == ["002", "003", "004", "005"]
    assert {name: item.at(DAY)["views"] for name, item in items(site).items()} == {
        "0": 7,
        "1": 1,
        "2": 1,
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_file_saved_by_hand_stays_readable(site, encoding):
    saved = '{"date":"2026-05-14","id":"0","title":"é","views":1}'.encode(encoding)
    site.put({MAY: saved})
    append(site, Reading(DAY, "1", "題", views=1))
    assert site.state.read(MAY).startswith(saved)
    assert [item.title for item in items(site).values()] == ["é", "題"]

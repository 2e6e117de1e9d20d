import contextlib
import json
from datetime import UTC, date
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.errors import InputError
from bot.rules.metrics import read_history
from tests.rules.samples import history, row

DAY = date(2026, 5, 14)


def read(*lines):
    return read_history([("m.jsonl", lines)], UTC)


def test_an_empty_history():
    found = read("", "  ")
    assert (found.first_day, found.last_day, found.items) == (None, None, ())


def test_counters_at_a_day_are_the_latest_row_on_or_before_it():
    found = history([row("2026-05-20", views=9, reactions=None), row(DAY, views=5)])
    (item,) = found.items
    assert (found.first_day, found.last_day) == (DAY, date(2026, 5, 20))
    assert item.at(date(2026, 5, 13)) is None
    assert item.at(date(2026, 5, 19)) == {"views": 5, "reactions": 0, "comments": 0}
    assert item.at(date(2026, 6, 1)) == {"views": 9, "reactions": None, "comments": 0}


def test_the_last_line_of_a_day_wins_except_where_it_is_null():
    later = row(DAY, views=4, reactions=None, title=None)
    (item,) = history([row(DAY, views=5, reactions=2), later]).items
    assert item.at(DAY) == {"views": 4, "reactions": 2, "comments": 0}
    assert item.title == "Article a"


def test_an_earlier_history_has_the_tags_of_its_time():
    found = history([row(DAY), row("2026-05-20", tags=["go"]), row("2026-05-20", "b")])
    assert found.items[0].tags == ("go",)
    assert [item.tags for item in found.until(DAY).items] == [("python",)]


def test_publication_falls_on_the_day_of_the_zone():
    rows = [row(DAY, published_at="2026-05-10T22:00:00Z")]
    assert history(rows).items[0].published == date(2026, 5, 10)
    assert history(rows, ZoneInfo("Asia/Tokyo")).items[0].published == date(2026, 5, 11)


def test_an_untidy_line_reads_like_a_clean_one():
    untidy = (
        '\ufeff{"Date":"14/05/2026", "ID":7, "Title":"Article 7", "publishedAt":"May 14, 2026",'
        '\t"Views":"1,200", "reactions":"1.000", "Comments":3.0, "tags":"python", "extra":{}} '
    )
    assert read(untidy) == history([row(DAY, "7", views=1200, reactions=1000, comments=3)])


@pytest.mark.parametrize(
    "title", [["2026 metrics"], ["Export of 1,204 rows"], ["", "My metrics", "==========", ""]]
)
def test_a_title_may_stand_above_the_first_row_and_nowhere_else(title):
    line = json.dumps(row(DAY))
    assert read(*title, line) == read(line)
    with pytest.raises(InputError, match="JSON"):
        read(line, *title)


@pytest.mark.parametrize("gap", [",", "\t", " ", " | "])
def test_a_table_under_the_wrong_name_is_not_taken_for_a_title(gap):
    with pytest.raises(InputError, match="not valid JSON"):
        read(gap.join(["date", "id", "views"]), gap.join(["2026-05-14", "a", "3"]))


def test_tags_may_be_typed_as_hashtags():
    assert history([row(DAY, tags="#git #ci")]).items[0].tags == ("git", "ci")


def test_a_missing_counter_is_unknown():
    (item,) = read('{"date":"2026-05-14","id":"a","views":3}').items
    assert item.at(DAY) == {"views": 3, "reactions": None, "comments": None}
    assert (item.title, item.published, item.tags) == ("", None, ())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"date": "2026-05-14", "id": "a", "vi', "not valid JSON"),
        ("[" * 5000, "nested more than 200 deep"),
        ("[1]", "not a JSON object"),
        ('{"date":"2026-05-14","id":"a"}', "no counters"),
        ('{"date":"2026-05-14","id":"a","views":1,"Views":2}', "both give `views`"),
        (row(DAY, id=None), "no usable `id`"),
        (row(DAY, date="03/04/2026"), "ambiguous"),
        (row(DAY, date="0001-01-01"), "out of range"),
        (row(DAY, published_at="soon"), "not a date"),
        (row(DAY, tags=[{}]), "`tags`"),
        *((row(DAY, views=bad), "`views` can't be") for bad in (-1, 1.5, True, "many", 10**30)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_line_gets_its_place_and_a_remedy(line, message):
    with pytest.raises(InputError, match=f"^m.jsonl:3: .*{message}") as caught:
        read(json.dumps(row(DAY)), "", line if isinstance(line, str) else json.dumps(line))
    assert caught.value.remedy


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text()


@given(st.text(), st.dictionaries(st.sampled_from(list(row(DAY))), scalars | st.lists(scalars)))
def test_any_line_gives_a_history_or_a_clear_error(text, changes):
    for line in (text, json.dumps(row(DAY) | changes)):
        with contextlib.suppress(InputError):
            read(line)


def test_the_stores_own_name_wins_and_the_other_is_named():
    found = read(json.dumps(row(DAY)), json.dumps(row(DAY, "b", reactions=1, likes=5)))
    assert (found.items[1].at(DAY)["reactions"], found.unread.keys) == (1, {"likes": "m.jsonl:2"})


@pytest.mark.parametrize(
    "extra",
    [
        *({"created_at": value} for value in (1715000000, "last week", "03/04/2026")),
        {"published": "draft"},
        {"tag": {"a": 1}},
        {"likes": ["ann"]},
        {"page_title": "a", "post_title": "b"},
    ],
)
def test_an_extra_key_that_does_not_fit_its_field_is_named_and_the_line_is_read(extra):
    plain = [{"date": str(DAY), "id": name, "views": 3} for name in "ab"]
    found = read(*(json.dumps(line | extra) for line in plain))
    assert found.items == read(*map(json.dumps, plain)).items
    assert found.unread.keys == dict.fromkeys(extra, "m.jsonl:1")


def test_a_line_is_not_read_by_the_names_of_the_line_before():
    first = {"date": str(DAY), "id": "a", "likes": 5}
    found = read(json.dumps(first), json.dumps(first | {"id": "b", "reactions": 1}))
    assert [item.at(DAY)["reactions"] for item in found.items] == [5, 1]


def test_two_rows_that_an_append_joined_are_both_read():
    lines = [json.dumps(row(DAY, name)) for name in "ab"]
    assert read("".join(lines)) == read(*lines)


def test_an_array_that_was_cut_short_is_refused():
    with pytest.raises(InputError, match="brackets don't pair up"):
        read("[", json.dumps(row(DAY)) + ",")


def test_dates_in_both_orders_settle_nothing():
    days = "25/04/2026", "03/04/2026", "04/25/2026"
    with pytest.raises(InputError, match=r"m\.jsonl:2: `03/04/2026` is ambiguous"):
        read(*(json.dumps(row(DAY, date=day)) for day in days))


def test_a_draft_is_left_out_by_name():
    found = read(json.dumps(row(DAY) | {"published": False}))
    assert (found.items, found.unread.drafts) == ((), {"a": "m.jsonl:1"})


NAMES = "views|Page Views|likes|comments|title|published_at|created_at|tags|tag_list|url|x"
VALUES = [None, 0, 7, "7", " a ", "", "n/a", "2026-05-01", ["a", " b", ""], [], True]


@given(st.lists(st.dictionaries(st.sampled_from(NAMES.split("|")), st.sampled_from(VALUES))))
def test_the_fast_path_reads_what_the_slow_one_does(changes):
    lines = [json.dumps({"date": str(DAY), "id": 1, "views": 1} | each) for each in changes]

    def outcome(*given):
        try:
            return read(*given)
        except InputError as error:
            return error.where

    # A line that says whether it is private always gets a second look.
    assert outcome(*lines) == outcome(*(line[:-1] + ', "private": false}' for line in lines))

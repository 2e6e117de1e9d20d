import json
import random
from datetime import UTC, date, timedelta
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.errors import InputError
from bot.rules.evaluate import evaluate
from bot.rules.history import Counters
from bot.rules.metrics import read_history
from bot.rules.strategy import parse_strategy
from tests.rules.samples import block, history, row, rule, sunday, weekly


def test_every_state_and_its_streak():
    metrics = weekly(0, None, 0, None, None, 0, 5)
    found = evaluate(rule(window_weeks=1, for_weeks=2), metrics, sunday(7))
    assert [(week.state, week.streak) for week in found.weeks] == [
        ("breached", 1),
        ("no-data", 1),
        ("fired", 2),
        ("no-data", 2),
        ("starved", 2),
        ("fired", 3),
        ("ok", 0),
    ]
    assert (found.state, found.in_force, found.judged) == ("ok", False, 4)
    assert evaluate(found.rule, metrics, sunday(5)).in_force


def test_only_complete_weeks_are_judged():
    assert evaluate(rule(), weekly(0), sunday(1) - timedelta(1)).weeks == ()
    found = evaluate(rule(), weekly(0, 0), sunday(2) - timedelta(1))
    assert [week.label for week in found.weeks] == ["2026-W01"]
    assert evaluate(rule(), weekly(0), sunday(53)).weeks[-1].label == "2026-W53"
    with pytest.raises(InputError, match="out of range"):
        evaluate(rule(), weekly(0), date.max)


@pytest.mark.parametrize("keys", [{}, {"below": None, "above": "1.5%"}])
def test_a_value_on_the_threshold_is_ok(keys):
    metrics = history([row(sunday(1), views=200, reactions=3)])
    assert evaluate(rule(**keys), metrics, sunday(1)).state == "ok"


def test_a_domain_with_other_counters():
    counters = Counters(("found", "proposed", "merged", "closed"), sample="proposed")
    text = block(metric="merged / proposed", basis="gained", below="50%", min_sample=4)
    lines = [
        json.dumps({"date": str(sunday(n)), "id": "repo", "proposed": 4 * n, "merged": n})
        for n in (1, 2)
    ]
    (hunter,) = parse_strategy(text, "s", counters).rules
    week = evaluate(hunter, read_history([("m", lines)], UTC, counters), sunday(2)).weeks[-1]
    assert (week.state, week.value, week.views) == ("fired", Fraction(1, 4), 4)


def naive_totals(checked, rows, end):
    start = end - timedelta(weeks=checked.window_weeks)
    names = (checked.metric.counters | {"views"}) - {"articles"}
    totals = dict.fromkeys([*names, "articles"], 0)
    for item in {each["id"] for each in rows}:
        own = sorted(
            (r for r in rows if r["id"] == item and r["day"] <= end), key=lambda r: r["day"]
        )
        if not own or (checked.tag and checked.tag not in own[-1]["tags"]):
            continue
        published = own[-1]["published"]
        is_new = published is not None and start < published <= end
        if not is_new and (checked.basis == "published" or (published and published > end)):
            continue
        earlier = [each for each in own if each["day"] <= start]
        base = dict.fromkeys(names, 0) if is_new else earlier[-1] if earlier else own[0]
        if all(base[name] is not None and own[-1][name] is not None for name in names):
            totals["articles"] += 1
            for name in names:
                totals[name] += max(own[-1][name] - base[name], 0)
    return totals


def naive(checked, rows, as_of):
    """The manual's words, one week and one article at a time."""
    end = min(each["day"] for each in rows)
    end += timedelta(6 - end.weekday())
    streak = drought = 0
    while end <= as_of:
        totals = naive_totals(checked, rows, end)
        was_read = any(0 <= (end - each["day"]).days < 7 for each in rows)
        enough = was_read and totals["views"] >= checked.min_views
        value = checked.metric.value(totals) if enough else None
        drought = drought + 1 if value is None else 0
        if value is None:
            state = "starved" if drought >= checked.for_weeks else "no-data"
        else:
            streak = streak + 1 if value < checked.below else 0
            state = "fired" if streak >= checked.for_weeks else "breached" if streak else "ok"
        yield state, value, totals["views"], streak
        end += timedelta(7)


days = st.integers(0, 70).map(lambda n: date(2025, 12, 1) + timedelta(n))
counts = st.integers(-4, 40).map(lambda n: None if n < 0 else n)
rules = st.builds(
    rule,
    metric=st.sampled_from(["(reactions + comments) / views", "articles / 4", "views / comments"]),
    basis=st.sampled_from(["published", "gained"]),
    below=st.sampled_from(["50%", "2"]),
    window_weeks=st.integers(1, 5),
    for_weeks=st.integers(1, 3),
    min_views=st.integers(0, 20),
    tag=st.sampled_from([None, None, "a"]),
)


@settings(max_examples=400)
@given(
    rules,
    st.fixed_dictionaries(dict.fromkeys("abc", st.none() | days | st.just(date(2020, 1, 1)))),
    st.dictionaries(
        st.tuples(st.sampled_from("abc"), days), st.tuples(counts, counts, counts), min_size=6
    ),
    days.map(lambda day: day + timedelta(30)),
)
def test_it_agrees_with_a_naive_evaluator(checked, published, readings, as_of):
    lines, rows = [], []
    for (item, day), numbers in readings.items():
        at = published[item] and str(published[item])
        lines.append(row(day, item, None, *numbers, tags=[item], published_at=at))
        rows.append(lines[-1] | {"day": day, "published": published[item]})
    weeks = evaluate(checked, history(lines), as_of).weeks
    assert [(w.state, w.value, w.views, w.streak) for w in weeks] == list(
        naive(checked, rows, as_of)
    )


@settings(max_examples=40)
@given(rules, st.integers())
def test_articles_of_the_same_week_count_as_they_would_one_by_one(checked, seed):
    """Most only ever gain, and so are added up first. A few fall, or have an unknown counter."""
    dice, lines, rows = random.Random(seed), [], []
    for item in map(str, range(30)):
        published = date(2025, 12, 1) + timedelta(dice.randrange(14))
        numbers, tags = [0, 0, 0], [dice.choice("ab")]
        for age in (1, 9, 30):
            numbers = [max(number + dice.randint(-1, 12), 0) for number in numbers]
            seen = [number if dice.random() > 0.02 else None for number in numbers]
            day = published + timedelta(age)
            lines.append(row(day, item, None, *seen, tags=tags, published_at=str(published)))
            rows.append(lines[-1] | {"day": day, "published": published})
    read, as_of = history(lines), date(2026, 2, 15)
    assert len(read.cohorts(None)) < len(read.items)
    weeks = evaluate(checked, read, as_of).weeks
    assert [(w.state, w.value, w.views, w.streak) for w in weeks] == [*naive(checked, rows, as_of)]

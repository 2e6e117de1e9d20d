import random
from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from bot.content.plans import Topic
from bot.content.strategist import select
from bot.content.strategist.select import closest, needed_first, total_shortfall
from bot.rules.requirement import Requirement

topics = st.builds(
    Topic,
    id=st.just(""),
    title=st.just(""),
    format=st.sampled_from("ab"),
    tags=st.tuples(st.sampled_from("xy")),
)
requirements = st.sampled_from(
    [
        Requirement("a", at_least=3),
        Requirement("b", at_most=1),
        Requirement(tag="x", at_most=2),
        Requirement(tag="y", at_least=2),
    ]
)


@given(
    st.lists(topics, max_size=8), st.lists(topics, max_size=2), st.lists(requirements, max_size=3)
)
def test_no_other_choice_comes_closer(candidates, kept, required):
    places = min(4, len(candidates))
    least = min(
        total_shortfall(required, [*kept, *each]) for each in combinations(candidates, places)
    )
    chosen = closest(candidates, 4, kept, required)
    assert (len(chosen), total_shortfall(required, [*kept, *chosen])) == (places, least)


def test_many_rules_are_met_within_a_bounded_search(monkeypatch):
    dice, tags = random.Random(1), [f"t{n}" for n in range(20)]
    labels = [dice.sample(tags, 3) for _ in range(95)] + [tags[n::5] for n in range(5)]
    stock = [Topic(id="", title="", tags=tuple(each)) for each in labels]
    required = [Requirement(tag=tag, at_least=1) for tag in tags]
    steps, add = [], select._Search.add
    monkeypatch.setattr(select._Search, "add", lambda *given: steps.append(1) or add(*given))
    assert total_shortfall(required, closest(stock, 5, [], required)) == 0
    assert len(steps) < 3 * select.MAX_STEPS


def test_a_daily_plan_cannot_leave_what_a_rule_requires_for_tomorrow():
    story, other = (Topic(id="", title="", format=name) for name in ("story", "other"))
    written = []
    for _ in range(10):
        plan = [other, story, story, story, story]
        written.append(needed_first(plan, written, 5, [Requirement("story", at_least=4)])[0])
    assert [topic.format for topic in written] == ["other", *["story"] * 4] * 2

from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from bot.content.plans import Topic
from bot.roles.strategist.selection import closest, lead_with_due, total_shortfall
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


def test_a_daily_plan_cannot_leave_what_a_rule_requires_for_tomorrow():
    story, other = (Topic(id="", title="", format=name) for name in ("story", "other"))
    written = []
    for _ in range(10):
        plan = [other, story, story, story, story]
        written.append(lead_with_due(plan, written, 5, [Requirement("story", at_least=4)])[0])
    assert [topic.format for topic in written] == ["other", *["story"] * 4] * 2

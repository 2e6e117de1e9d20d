"""Quotas, themes and mutes."""

from datetime import timedelta

import pytest

from bot.proposals.admission import admit, themes_with_inherited
from bot.proposals.mutes import muted_themes
from tests.proposals.drafts import NOW, REPAIR, TITLES, TOPICS, draft

pytestmark = pytest.mark.slow

WEEK = "2026-W26"
RULE = "engagement-floor"


def admitted(new, past):
    admission = admit(
        new.model_copy(update={"themes": themes_with_inherited(new, past)}), past, WEEK
    )
    return admission.status, admission.reason


def history(proposal, *statuses):
    return [
        proposal.model_copy(update={"status": status, "decided": NOW + timedelta(days=day)})
        for day, status in enumerate(statuses)
    ]


def new_rule(name, after):
    return after, f"{after}\n\n```rule\nid: {name}\nmetric: views\nbelow: 10\n```"


def test_a_theme_is_a_rules_id_or_a_sections_name():
    assert draft(REPAIR).themes == [RULE]
    assert draft(TITLES, REPAIR).themes == [RULE, "titles"]


def test_a_third_in_one_week_is_postponed():
    past = history(draft(TITLES, week=WEEK), "applied", "rejected")
    assert admitted(draft(REPAIR), past[:1]) == ("open", "")
    assert admitted(draft(REPAIR), past) == ("postponed", "weekly-quota")
    assert admit(draft(REPAIR), past, "2026-W27").status == "open"


@pytest.mark.parametrize("status", ["open", "postponed"])
def test_a_theme_has_one_proposal_at_a_time(status):
    other = draft(("min_views: 100", "min_views: 50"))
    assert admitted(other, history(draft(REPAIR), status)) == (None, "theme-open")


def test_a_rejected_change_is_not_filed_again_and_a_stale_one_may_be():
    respaced = draft((REPAIR[0], "basis:   gained"))
    assert admitted(respaced, history(draft(REPAIR), "rejected")) == (None, "already-rejected")
    assert admitted(respaced, history(draft(REPAIR), "stale")) == ("open", "")


def test_an_idea_is_escalated_once():
    large = draft(TITLES, status="escalated")
    assert admitted(large, []) == ("escalated", "too-large")
    assert admitted(large, [large]) == (None, "already-escalated")


@pytest.mark.parametrize(
    ("statuses", "muted"),
    [
        ("rejected rejected rejected", [RULE]),
        ("rejected reverted stale rejected", [RULE]),
        ("rejected rejected stale", []),
        ("rejected rejected applied rejected", []),
    ],
)
def test_three_rejections_in_a_row_mute_a_theme(statuses, muted):
    assert muted_themes(history(draft(REPAIR), *statuses.split())) == muted


@pytest.mark.parametrize(
    ("rejected", "disguised"),
    [
        (REPAIR, (f"id: {RULE}", "id: fresh-start")),
        (TITLES, ("## Titles", "## Headlines")),
        (TITLES, ("Skip holidays.", "When it helps, ask one question.")),
        (new_rule("reach", "Avoid questions."), new_rule("audience", "Skip holidays.")),
    ],
)
def test_no_disguise_escapes_a_mute(rejected, disguised):
    past = history(draft(rejected), *["rejected"] * 3)
    assert admitted(draft(disguised), past) == ("muted", "muted")
    assert admitted(draft(TOPICS), past) == ("open", "")

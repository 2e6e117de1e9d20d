from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.errors import Refused
from bot.forge.protocol import APPROVE_LABEL, REJECT_LABEL, Actor, Check, Pull, Review, ReviewState
from bot.gate.ci import Ci
from bot.gate.policy import Facts, decide
from bot.proposals.patch import Change
from tests.proposals.drafts import NOW

OWNER = Actor("owner", is_human=True, can_write=True)
PEER = Actor("peer", is_human=True, can_write=True)
READER = Actor("reader", is_human=True, can_write=False)
BOT = Actor("helper[bot]", is_human=False, can_write=True)
PULL = Pull(1, "url", "title", "countersign/EVO-0001", "main", "head", "open", is_ours=True)
CHANGE = Change("strategy.md", b"before", b"after")


def review(state="approved", by=OWNER, commit="head"):
    return Review(by, state, commit, "", NOW)


def facts(labels=None, reviews=None, closed_by=None, change=CHANGE, checks=(), **pull):
    """Those of a proposal that merges, but for what is given."""
    labels = {APPROVE_LABEL: OWNER} if labels is None else labels
    reviews = (review(),) if reviews is None else tuple(reviews)
    review_state = ReviewState(labels, reviews, closed_by)
    return Facts(replace(PULL, **pull), "main", review_state, change, Ci(checks))


@pytest.mark.parametrize(
    ("reason", "given"),
    [
        ("approved", facts()),
        ("approved", facts(checks=[Check("ci", "passed")])),
        ("approved", facts(reviews=[review(), review("commented")])),
        ("approved", facts(reviews=[review("changes-requested"), review()])),
        ("approved", facts(reviews=[review(), review("changes-requested", READER)])),
        ("from-fork", facts(from_fork=True)),
        ("not-ours", facts(is_ours=False)),
        ("wrong-base", facts(base="release")),
        ("merged-by-hand", facts(state="merged", labels={REJECT_LABEL: OWNER})),
        ("reject-label", facts(labels={APPROVE_LABEL: OWNER, REJECT_LABEL: PEER})),
        ("reject-label-on", facts(labels={APPROVE_LABEL: OWNER, REJECT_LABEL: BOT})),
        ("reject-label-on", facts(labels={APPROVE_LABEL: OWNER, REJECT_LABEL: None})),
        ("closed", facts(state="closed", closed_by=OWNER)),
        ("closed-by-other", facts(state="closed", closed_by=BOT)),
        ("closed-by-other", facts(state="closed")),
        ("too-large", facts(change=Refused("too long", reason="too-large"))),
        ("unreviewed", facts(labels={}, reviews=[])),
        ("no-label", facts(labels={})),
        ("label-not-human", facts(labels={APPROVE_LABEL: BOT})),
        ("label-not-human", facts(labels={APPROVE_LABEL: READER})),
        ("label-not-human", facts(labels={APPROVE_LABEL: None})),
        ("no-review", facts(reviews=[review(by=BOT), review(by=READER)])),
        ("no-review", facts(reviews=[review(), review("dismissed")])),
        ("review-outdated", facts(reviews=[review(commit="older")])),
        ("review-outdated", facts(reviews=[review(commit=None)])),
        ("changes-requested", facts(reviews=[review("changes-requested", PEER, "old"), review()])),
        ("draft", facts(is_draft=True)),
        ("checks-pending", facts(checks=[Check("ci", "passed"), Check("lint", "pending")])),
        ("checks-failed", facts(checks=[Check("lint", "pending"), Check("ci", "failed")])),
    ],
)
def test_each_set_of_facts_has_its_reason(reason, given):
    assert decide(given).reason == reason


ACTS = ["push", "label", "unlabel", "approved", "approved", "changes-requested", "commented"]


@settings(max_examples=500)
@given(st.lists(st.tuples(st.sampled_from(ACTS), st.sampled_from([OWNER, PEER, READER, BOT]))))
def test_it_merges_exactly_when_humans_have_countersigned_this_head(history):
    head, labels, reviews, stands = 0, {}, [], {}
    for act, actor in [("label", OWNER), *history]:
        if act == "push":
            head += 1
        elif act == "label":
            labels.setdefault(APPROVE_LABEL, actor)
        elif act == "unlabel":
            labels.clear()
        else:
            reviews.append(review(act, actor, str(head)))
            if actor in (OWNER, PEER) and act != "commented":
                stands[actor] = head if act == "approved" else "objects"
        is_signed = head in stands.values() and "objects" not in stands.values()
        is_labelled = labels.get(APPROVE_LABEL) in (OWNER, PEER)
        verdict = decide(facts(labels, reviews, head=str(head)))
        assert (verdict.outcome == "merged") == (is_signed and is_labelled)

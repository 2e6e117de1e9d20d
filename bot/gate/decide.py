"""Whether a proposal merges: an ordered list of early refusals, each with a name. No I/O."""

from dataclasses import dataclass

from bot.errors import Refused
from bot.forge.protocol import APPROVE_LABEL, REJECT_LABEL, Pull, Review, Signatures
from bot.gate.ci import Ci
from bot.gate.verdict import Verdict
from bot.proposals.change import Change


@dataclass(frozen=True)
class Facts:
    pull: Pull
    default_branch: str
    signatures: Signatures
    change: Change | Refused
    """What merging would do to the default branch as it is now, or why that isn't allowed."""
    ci: Ci
    tip: str = ""
    """The default branch's commit that `change` was worked out on."""


def decide(facts: Facts) -> Verdict:
    pull, change = facts.pull, facts.change
    if verdict := foreign(pull) or ended(pull, facts.signatures):
        return verdict
    if pull.base != facts.default_branch:
        return Verdict.of("wrong-base")
    if isinstance(change, Refused):
        return Verdict.of(change.reason, str(change))
    verdict = _countersigned(pull, facts.signatures)
    if verdict.outcome != "merged":
        return verdict
    if pull.is_draft:
        return Verdict.of("draft")
    return _unfinished(facts.ci) or verdict


def foreign(pull: Pull) -> Verdict | None:
    if pull.from_fork:
        return Verdict.of("from-fork")
    return None if pull.is_ours else Verdict.of("not-ours")


def reopener(signatures: Signatures) -> str | None:
    """The human with write access who reopened a pull request. A bot can't undo a rejection."""
    actor = signatures.reopened_by
    return actor.login if actor and actor.can_countersign else None


def standing_reviews(signatures: Signatures) -> list[Review]:
    """The latest decision of each human with write access. A mere comment replaces none."""
    counted = (r for r in signatures.reviews if r.by.can_countersign and r.state != "commented")
    return list({review.by.login.lower(): review for review in counted}.values())


def ended(pull: Pull, signatures: Signatures) -> Verdict | None:
    """How a pull request ended, and by whom. Only a human with write access rejects one."""
    closer, rejecter = signatures.closed_by, signatures.labels.get(REJECT_LABEL)
    if pull.state == "merged":
        return Verdict.of("merged-by-hand", by=closer.login if closer else None)
    if rejecter and rejecter.can_countersign:
        return Verdict.of("reject-label", by=rejecter.login)
    if pull.state == "closed" and closer and closer.can_countersign:
        return Verdict.of("closed", by=closer.login)
    return Verdict.of("closed-by-other") if pull.state == "closed" else None


def _unfinished(ci: Ci) -> Verdict | None:
    """A workspace needs no CI, but whatever it has must have run and must not have failed."""
    for state in ("failed", "pending"):
        if names := ci.named(state):
            return Verdict.of(f"checks-{state}", f"checks {state}: {names}")
    if names := ci.not_started():
        return Verdict.of("no-checks", f"no run has started on this commit for {names}")
    return None


def _countersigned(pull: Pull, signatures: Signatures) -> Verdict:
    reviews = standing_reviews(signatures)
    approvals = [review for review in reviews if review.state == "approved"]
    if REJECT_LABEL in signatures.labels:
        return Verdict.of("reject-label-on")
    if any(review.state == "changes-requested" for review in reviews):
        return Verdict.of("changes-requested")
    if APPROVE_LABEL not in signatures.labels:
        return Verdict.of("no-label" if approvals else "unreviewed")
    labeller = signatures.labels[APPROVE_LABEL]
    if not (labeller and labeller.can_countersign):
        return Verdict.of("label-not-human")
    for review in approvals:
        if review.commit == pull.head:
            return Verdict.of("approved", by=review.by.login)
    return Verdict.of("review-outdated" if approvals else "no-review")

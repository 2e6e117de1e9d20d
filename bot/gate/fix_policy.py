"""Whether a fix merges itself: an ordered list of refusals, each with a name. No I/O."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from bot.fixes.repos import Mode
from bot.forge.protocol import REJECT_LABEL, Pull, ReviewState
from bot.gate.ci import Ci
from bot.gate.policy import foreign, standing_reviews

Action = Literal["merge", "wait", "leave", "drop"]
"""`wait` passes by itself, and `leave` needs a human. The gate looks at both again."""

REASONS: dict[str, tuple[Action, str]] = {
    "unlisted": ("drop", "its repository is no longer listed; its pull request is left open"),
    "name-guard": ("leave", "the repository handles money"),
    "own-workspace": ("leave", "the workspace's own repository is always pr-only"),
    "unproven": ("leave", "the harness couldn't prove it"),
    "pr-only": ("leave", "the repository is pr-only"),
    "unfinished": ("leave", "the agent was stopped before it gave a verdict"),
    "changes-money": ("leave", "it changes code about money"),
    "changes-dependencies": ("leave", "it changes dependencies"),
    "changes-ci": ("leave", "it changes how the code is built or checked"),
    "changes-harness": ("leave", "it changes how the tests are set up or run"),
    "not-plain-text": ("leave", "it changes a binary file, a link or a file's mode"),
    "not-recommended": ("leave", "the agent asked for a review"),
    "not-small": ("leave", "it isn't small"),
    "changes-auth": ("leave", "it changes code about authentication"),
    "changes-migrations": ("leave", "it changes a migration or schema"),
    "not-as-proven": ("leave", "its head or base isn't the one that was proven"),
    "objection": ("leave", "a human asked for changes, rejected it or made it a draft"),
    "no-checks": ("wait", "the repository's own CI hasn't run on it"),
    "checks-failed": ("wait", "a check has failed"),
    "checks-pending": ("wait", "a check is still running"),
    "base-moved": ("leave", "the branch has moved since the proof, and no CI would test the two"),
    "work-in-the-way": ("wait", "it would overwrite unsaved work in a checkout"),
    "requires-review": ("wait", "its branch requires a review"),
    "branch-rule": ("wait", "another rule of its branch blocks it"),
    "lands-differently": ("leave", "a merge would change other lines than were proven"),
    "paused": ("wait", "the agents are paused; `countersign resume` lets it merge"),
    "not-mergeable": ("leave", "the forge declined to merge it"),
    "proven": ("merge", "it is proven, and nothing stands in its way"),
}
_IN_NO_MODE = (
    "unfinished",
    "changes-money",
    "changes-dependencies",
    "changes-ci",
    "changes-harness",
    "not-plain-text",
)
_NOT_TRIVIAL = ("not-small", "changes-auth", "changes-migrations")


@dataclass(frozen=True)
class FixFacts:
    """What is known before the forge is asked anything."""

    mode: Mode
    is_guarded: bool
    is_workspace: bool
    is_proven: bool
    is_recommended: bool
    risks: Collection[str]
    has_ci: bool
    proven_head: str | None
    base: str | None
    is_paused: bool = False


@dataclass(frozen=True)
class PullFacts:
    pull: Pull
    signatures: ReviewState
    ci: Ci
    base_has_moved: bool = False


def never(case: FixFacts) -> str | None:
    """Why only a human can merge it, whatever happens on the forge."""
    refusals = {
        "name-guard": case.is_guarded,
        "own-workspace": case.is_workspace,
        "unproven": not case.is_proven,
        "pr-only": case.mode == "pr-only",
        **{risk: risk in case.risks for risk in _IN_NO_MODE},
    }
    if case.mode != "auto-merge":
        refusals["not-recommended"] = not case.is_recommended
        refusals |= {risk: risk in case.risks for risk in _NOT_TRIVIAL}
    return _first(refusals)


def is_as_proven(case: FixFacts, pull: Pull) -> bool:
    return not foreign(pull) and (pull.head, pull.base) == (case.proven_head, case.base)


def decide(case: FixFacts, now: PullFacts) -> str:
    """Gives a key of REASONS. The merge procedure then checks the branch's rules and the result."""
    pull, ci = now.pull, now.ci
    objects = any(
        review.state == "changes-requested" for review in standing_reviews(now.signatures)
    )
    refusals = {
        "not-as-proven": not is_as_proven(case, pull),
        "objection": objects or pull.is_draft or REJECT_LABEL in now.signatures.labels,
        "checks-failed": bool(ci.named("failed")),
        "checks-pending": case.has_ci and bool(ci.named("pending")),
        "no-checks": case.has_ci and bool(ci.not_started() or ci.untested()),
        "base-moved": now.base_has_moved and not case.has_ci,
        "paused": case.is_paused,
    }
    return never(case) or _first(refusals) or "proven"


def detail(reason: str, ci: Ci) -> str:
    """Names the checks or workflows behind a reason. It is empty for a reason that has none."""
    if reason == "checks-pending":
        return f"checks pending: {ci.named('pending')}"
    if reason == "checks-failed":
        names = ci.named("failed")
        wants_sign_off = re.search(r"\bdco\b|sign(ed)?[ -]?off", names, re.IGNORECASE)
        advice = "; set signoff = true, so that new fixes carry a Signed-off-by line"
        return f"checks failed: {names}{advice if wants_sign_off else ''}"
    if reason == "no-checks" and (names := ci.not_started()):
        return f"no run has started on this commit for {names}"
    if reason == "no-checks":
        advice = "" if ci.workflows else "; if the repository has no CI, set has_ci = false"
        return f"{ci.untested()}{advice}"
    return ""


def _first(refusals: dict[str, bool]) -> str | None:
    return next((reason for reason, applies in refusals.items() if applies), None)

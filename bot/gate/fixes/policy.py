"""Whether a fix merges itself: an ordered list of refusals, each with a name. No I/O."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from bot.fixes.repos import Mode
from bot.forge.protocol import REJECT_LABEL, Check, Pull, Signatures
from bot.gate.decide import foreign, standing_reviews

Action = Literal["merge", "wait", "leave"]

REASONS: dict[str, tuple[Action, str]] = {
    "name-guard": ("leave", "the repository handles money"),
    "own-workspace": ("leave", "the workspace's own repository is always pr-only"),
    "unproven": ("leave", "the harness couldn't prove it"),
    "pr-only": ("leave", "the repository is pr-only, or is no longer listed"),
    "unfinished": ("leave", "the agent was stopped before it gave a verdict"),
    "changes-money": ("leave", "it changes code about money"),
    "changes-dependencies": ("leave", "it changes dependencies"),
    "changes-ci": ("leave", "it changes how the code is built or checked"),
    "not-plain-text": ("leave", "it changes a binary file, a link or a file's mode"),
    "not-recommended": ("leave", "the agent asked for a review"),
    "not-small": ("leave", "it isn't small"),
    "changes-auth": ("leave", "it changes code about authentication"),
    "changes-migrations": ("leave", "it changes a migration or schema"),
    "not-as-proven": ("leave", "its head or base isn't the one that was proven"),
    "objection": ("leave", "a human asked for changes, rejected it or made it a draft"),
    "no-checks": ("wait", "no check has run; if the repository has none, set has_ci = false"),
    "checks-failed": ("wait", "a check has failed"),
    "checks-pending": ("wait", "a check is still running"),
    "base-moved": ("leave", "the branch has moved since the proof, and no CI would test the two"),
    "work-in-the-way": ("wait", "it would overwrite unsaved work in a checkout"),
    "requires-review": ("leave", "its branch requires a review"),
    "paused": ("wait", "the agents are paused; `countersign resume` lets it merge"),
    "not-mergeable": ("leave", "the forge declined to merge it"),
    "proven": ("merge", "it is proven, and nothing stands in its way"),
}
_IN_NO_MODE = (
    "unfinished",
    "changes-money",
    "changes-dependencies",
    "changes-ci",
    "not-plain-text",
)
_NOT_TRIVIAL = ("not-small", "changes-auth", "changes-migrations")


@dataclass(frozen=True)
class Case:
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


@dataclass(frozen=True)
class OnForge:
    pull: Pull
    signatures: Signatures
    checks: Sequence[Check]
    requires_review: bool
    base_has_moved: bool = False


def never(case: Case) -> str | None:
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


def decide(case: Case, now: OnForge, *, is_paused: bool = False) -> str:
    """Gives a key of REASONS."""
    pull, states = now.pull, {check.state for check in now.checks}
    objects = any(
        review.state == "changes-requested" for review in standing_reviews(now.signatures)
    )
    refusals = {
        "not-as-proven": bool(foreign(pull))
        or (pull.head, pull.base) != (case.proven_head, case.base),
        "objection": objects or pull.is_draft or REJECT_LABEL in now.signatures.labels,
        "checks-failed": "failed" in states,
        "checks-pending": case.has_ci and "pending" in states,
        "no-checks": case.has_ci and not states,
        "base-moved": now.base_has_moved and not case.has_ci,
        "requires-review": now.requires_review,
        "paused": is_paused,
    }
    return never(case) or _first(refusals) or "proven"


def _first(refusals: dict[str, bool]) -> str | None:
    return next((reason for reason, applies in refusals.items() if applies), None)

"""What the gate can say of a pull request, and every reason that it can give."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from bot.errors import CountersignError
from bot.forge.protocol import APPROVE_LABEL, REJECT_LABEL

Outcome = Literal[
    "merged", "applied", "rejected", "stale", "waiting", "refused", "ignored", "failed"
]

REASONS: dict[str, tuple[Outcome, str]] = {
    "approved": ("merged", "a human approved this head, and every check passed"),
    "merged-by-hand": ("applied", "it was merged outside the gate"),
    "already-on-base": ("applied", "the default branch has this change already"),
    "reject-label": ("rejected", f"a human put on `{REJECT_LABEL}`"),
    "closed": ("rejected", "a human closed it"),
    "already-rejected": ("rejected", "it was rejected earlier, and is now tidied away"),
    "reason-added": ("rejected", "its reason was written afterwards, and is now on record"),
    "base-rewritten": ("stale", "merging would bring back a commit that the base no longer has"),
    "already-stale": ("stale", "it went stale earlier, and is now tidied away"),
    "closed-by-other": ("stale", "it was closed, but not by a human with write access"),
    "branch-gone": ("stale", "its branch no longer exists"),
    "does-not-apply": ("stale", "`git apply --check` fails on the default branch"),
    "lands-elsewhere": ("stale", "its lines would land in another section"),
    "rule-changed": ("stale", "a rule that it changes has changed since the backtest"),
    "task-changed": ("stale", "the task has changed since this was proposed"),
    "not-ours": ("ignored", "the bot didn't open it"),
    "from-fork": ("ignored", "it comes from another repository"),
    "no-record": ("ignored", "no open proposal matches it"),
    "wrong-base": ("refused", "it isn't aimed at the default branch"),
    "other-files": ("refused", "it changes more than the text of the proposal's one file"),
    "no-change": ("refused", "it changes nothing"),
    "too-large": ("refused", "it changes too many lines"),
    "locked-section": ("refused", "it changes a locked section"),
    "locked-subject": ("refused", "it adds a line on a locked subject"),
    "hidden-text": ("refused", "it adds text that a reviewer could miss"),
    "holds-secret": ("refused", "it adds what looks like a secret"),
    "broken-rule": ("refused", "a rule block in the result doesn't parse"),
    "bad-task": (
        "refused",
        "the result isn't a valid task, or isn't the action that was asked for",
    ),
    "not-utf8": ("refused", "the result isn't UTF-8"),
    "not-mergeable": ("refused", "the forge declined to merge it"),
    "lands-differently": ("refused", "a merge would change other lines than were judged"),
    "postponed": ("waiting", "it waits for a week with room"),
    "busy": ("waiting", "another run is working on it"),
    "unreviewed": ("waiting", "it waits for your decision"),
    "reject-label-on": ("waiting", f"`{REJECT_LABEL}` is on; take it off to go ahead"),
    "no-label": ("waiting", f"it is approved, and needs the label `{APPROVE_LABEL}` too"),
    "label-not-human": (
        "waiting",
        f"`{APPROVE_LABEL}` must be put on by a human with write access: take it off and on again",
    ),
    "no-review": ("waiting", "it needs an approving review from a human with write access"),
    "review-outdated": ("waiting", "it changed after it was approved, and needs a new review"),
    "changes-requested": ("waiting", "a reviewer asked for changes"),
    "draft": ("waiting", "it is a draft; mark it ready for review"),
    "checks-failed": ("waiting", "a check has failed"),
    "checks-pending": ("waiting", "a check is still running"),
    "no-checks": ("waiting", "a workflow that should run on it hasn't started"),
    "requires-review": ("waiting", "the default branch's protection asks for more reviews"),
    "branch-rule": ("waiting", "another rule of the default branch blocks it"),
    "head-moved": ("waiting", "it changed while it was being merged"),
    "merged-differently": ("failed", "it was merged, but the result isn't what was checked"),
}


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    reason: str
    explanation: str
    by: str | None = None
    """The human who decided."""

    @classmethod
    def of(cls, reason: str, detail: str = "", by: str | None = None) -> "Verdict":
        outcome, explanation = REASONS[reason]
        return cls(outcome, reason, detail or explanation, by)

    @classmethod
    def of_error(cls, error: CountersignError) -> "Verdict":
        return cls("failed", error.reason, str(error))


@dataclass(frozen=True)
class Ruling:
    id: str
    verdict: Verdict
    url: str | None = None


def alone(name: str, url: str | None, settle: Callable[[], Verdict]) -> Ruling:
    """Settles one proposal or fix, so that its failure doesn't stop the others."""
    try:
        return Ruling(name, settle(), url)
    except CountersignError as error:
        return Ruling(name, Verdict.of_error(error), url)

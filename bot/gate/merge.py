"""The one merge procedure, for proposals, tasks and fixes. Nothing else calls `Forge.merge`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from bot.forge.protocol import BaseMoved, Forge, HeadMoved, Pull, ReviewState
from bot.gate.ci import Ci, read_ci
from bot.gate.landing import Landing, has_landed_as, work_out
from bot.git import Git
from bot.store.snapshot import StateChange, Transaction
from bot.text import escape
from bot.workspace.workspace import Workspace

ATTEMPTS = 3
_SIGN_OFF = re.compile(r"^Signed-off-by: .+ <.+>$", re.MULTILINE)

T = TypeVar("T")


@dataclass(frozen=True)
class Judged:
    """A pull request that a policy has passed, and the tip of its base at that moment."""

    id: str
    pull: Pull
    tip: str
    title: str
    keep_author: bool = False


@dataclass(frozen=True)
class Merged:
    commit: str
    is_as_judged: bool


def check(forge: Forge, judged: Judged) -> Landing:
    """Raises unless exactly the judged patch would land, and the base's rules allow the merge."""
    forge.fetch_head(judged.pull)
    landing = work_out(forge.git, judged.tip, judged.pull.head, judged.id)
    forge.check_rules(judged.pull, keep_author=judged.keep_author)
    return landing


def merge(
    workspace: Workspace,
    forge: Forge,
    judged: Judged,
    still_allowed: Callable[[Pull, ReviewState, Ci], bool],
    prepare_record: Callable[[Merged], StateChange] | None = None,
) -> Merged:
    """Merges once, however runs overlap, and then checks what landed.

    `still_allowed` is the caller's policy. It gets fresh facts just before the merge, since a
    forge pins only the head. `prepare_record` gives a change to the state, which is made in the
    transaction that marks the merge done.

    Raises Busy, HeadMoved, BaseMoved, BaseRewritten or NotMergeable.
    """
    pull, landing = judged.pull, check(forge, judged)

    def look() -> str | None:
        newest = forge.find_pull(pull.branch, pull.number)
        return newest.merge_commit if newest and newest.state == "merged" else None

    def do() -> str:
        title, body = escape.unlinked(judged.title), _body(forge.git, landing, pull)
        workspace.refresh()
        ci = read_ci(forge, pull, judged.tip)
        newest = forge.find_pull(pull.branch, pull.number)
        if not newest or (newest.state, newest.head) != ("open", pull.head):
            raise HeadMoved("the pull request changed while this was being merged")
        if not still_allowed(newest, forge.review_state(newest), ci):
            raise HeadMoved("the decision changed while this was being merged")
        if forge.tip(pull.base) != judged.tip:
            raise BaseMoved(f"{pull.base} moved while this was being merged")
        return forge.merge(pull, title, body, onto=judged.tip, keep_author=judged.keep_author)

    @cache
    def inspect(commit: str) -> tuple[Merged, StateChange]:
        forge.tip(pull.base)  # fetches the new commit
        merged = Merged(commit, has_landed_as(forge.git, landing, commit))
        return merged, prepare_record(merged) if prepare_record else lambda state: None

    def record(state: Transaction, commit: str) -> None:
        _, write = inspect(commit)
        write(state)

    commit = workspace.effects.once(
        f"merge {judged.id}", look=look, do=do, inspect=inspect, record=record
    )
    merged, _ = inspect(commit)
    return merged


def until_base_is_still(judge_and_merge: Callable[[], T]) -> T:
    """Starts again from the facts, a few times, when the base moves under a merge."""
    for _ in range(ATTEMPTS - 1):
        try:
            return judge_and_merge()
        except BaseMoved:
            continue
    return judge_and_merge()


def has_begun_merging(workspace: Workspace, name: str) -> bool:
    return f"merge {name}" in workspace.store.read().index.effects


def _body(git: Git, landing: Landing, pull: Pull) -> str:
    """The merge's message below its title, in which only the sign-offs act.

    Left to itself, GitHub would compose one from the pull request's text or its commits.
    """
    span = (landing.head, f"^{landing.tip}")
    written = git.run("log", "--reverse", "--no-merges", "--format=%b", *span)
    text = escape.unlinked(_SIGN_OFF.sub("", written)).strip() or f"Merged from {pull.branch}."
    return "\n\n".join([text, "\n".join(dict.fromkeys(_SIGN_OFF.findall(written)))]).strip()

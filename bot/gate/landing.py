"""Works out, with git alone, what a merge would put on a branch and what it did put there."""

import re
from dataclasses import dataclass

from bot.errors import Refused
from bot.forge.local import merged_tree
from bot.forge.protocol import NotMergeable
from bot.git import Git

_POSITIONS = re.compile(rb"^(?:@@|index) .*\n", re.MULTILINE)


class BaseRewritten(Refused):
    """The branch holds commits that its base no longer has, and a merge would bring them back."""

    reason = "base-rewritten"


@dataclass(frozen=True)
class Landing:
    """What merging `head` into `tip` adds, in lines and in commits."""

    tip: str
    head: str
    tree: str
    commits: frozenset[str]


def own_commits(git: Git, tip: str, head: str, name: str) -> frozenset[str]:
    """The commits that a merge would add, which must be the change's own commit and edits to it.

    The change's commit is the one whose subject starts with `name`, or else the newest one.
    Anything beneath it or merged in beside it was once on the base, so this raises BaseRewritten.
    """
    span = (head, f"^{tip}")
    added = git.run("rev-list", *span).split()
    if added == [head]:
        return frozenset(added)
    line = ("rev-list", "--first-parent", "--no-merges", "-1")
    first = git.run(*line, f"--grep=^{name}: ", *span) or git.run(*line, *span) or head
    own = {first, *git.run("rev-list", "--ancestry-path", f"{first}..{head}").split()}
    if strays := [commit[:12] for commit in added if commit not in own]:
        more = f" and {len(strays) - 1} more" if strays[1:] else ""
        raise BaseRewritten(
            f"merging would also bring in commit {strays[0]}{more}, which the base doesn't have"
        )
    return frozenset(added)


def work_out(git: Git, tip: str, head: str, name: str) -> Landing:
    """Merges in memory. Raises unless the result is `tip` plus exactly the branch's own patch."""
    commits = own_commits(git, tip, head, name)
    tree = merged_tree(git, tip, head)
    is_on_tip = commits == {head} and git.resolve(f"{head}^") == tip
    fork = tip if is_on_tip else git.run("merge-base", tip, head)
    is_same_diff = (fork, tree) == (tip, git.resolve(f"{head}^{{tree}}"))
    if not is_same_diff and changed_lines(git, tip, tree) != changed_lines(git, fork, head):
        raise NotMergeable(
            "on today's base, a merge would change other lines or files than were judged",
            reason="lands-differently",
        )
    return Landing(tip, head, tree, commits)


def has_landed_as(git: Git, landing: Landing, commit: str) -> bool:
    """Whether the merge that made `commit` added what was worked out, and nothing else.

    GitHub can't pin the base, so a push may come in between. One to other files does no harm.
    """
    if git.resolve(f"{commit}^") != landing.tip:
        since = git.run("rev-list", "--first-parent", commit, f"^{landing.tip}").split()
        if not since or git.resolve(f"{since[-1]}^") != landing.tip:  # the base was rewritten
            return False
    if git.resolve(f"{commit}^{{tree}}") == landing.tree:
        return True
    before = f"{commit}^"
    added = set(git.run("rev-list", commit, f"^{before}").split())
    is_same = _changed_files(git, before, commit) == _changed_files(git, landing.tip, landing.tree)
    return is_same and added <= {commit, *landing.commits}


def changed_lines(git: Git, before: str, after: str) -> bytes:
    """Each file's name, mode and added and removed lines, without their positions."""
    diff = git.output("diff-tree", "-p", "-U0", "--binary", "--no-renames", before, after)
    return _POSITIONS.sub(b"", diff)


def _changed_files(git: Git, before: str, after: str) -> bytes:
    """Each changed file, with the ids of its contents on both sides."""
    return git.output("diff-tree", "-r", "--no-renames", before, after)

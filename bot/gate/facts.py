"""Reads what is true of a pull request now. Nothing is taken from an event or from the record."""

from dataclasses import replace

from bot.errors import Refused
from bot.forge.local import LocalForge
from bot.forge.protocol import APPROVE_LABEL, Forge, Pull
from bot.gate.ci import Ci, read_ci
from bot.gate.landing import own_commits
from bot.gate.policy import Facts
from bot.proposals import patch as patches
from bot.proposals.filing import stamps_on
from bot.proposals.patch import Change, Stale, default_tip
from bot.proposals.record import Proposal
from bot.proposals.strategy_kind import Kind


def find_own_pull(forge: Forge, proposal: Proposal) -> Pull | None:
    """The proposal's own pull request, never another that came from a branch of the same name."""
    pull = forge.find_pull(proposal.branch, proposal.pull)
    if not isinstance(forge, LocalForge):
        return pull if proposal.pull or (pull and _is_stamped(forge, proposal, pull)) else None
    if not pull or _is_older(forge, proposal, pull):
        # After a merge by hand, the owner may have deleted the branch.
        on_base = _commits_named_after(forge, proposal, default_tip(forge))
        return forge.pull_at(proposal.branch, on_base[0], is_closed=True) if on_base else None
    # To git, a branch whose commit was taken off again looks just like a merged one.
    at_head = forge.git.resolve(f"{pull.head}:{proposal.path}")
    if pull.state == "merged" and (at_head or "") == proposal.base_blob:
        return replace(pull, state="open", merge_commit=None)
    return pull


def may_have_landed(forge: Forge, proposal: Proposal, tip: str) -> bool:
    """Whether `tip` holds its commit or its lines. This never asks the API."""
    if _commits_named_after(forge, proposal, tip):
        return True
    # A stale one may be filed again, so the lines may be its successor's.
    return proposal.status != "stale" and has_its_lines(forge, proposal, tip)


def has_its_lines(forge: Forge, proposal: Proposal, tip: str) -> bool:
    """Whether the proposal's file has gained its change, by whatever means."""
    if (forge.git.resolve(f"{tip}:{proposal.path}") or "") == proposal.base_blob:
        return False
    current = forge.git.read(tip, proposal.path) or b""
    return patches.apply_patch(proposal.patch, proposal.path, current, reverse=True) is not None


def gather_facts(forge: Forge, kind: Kind, proposal: Proposal, pull: Pull) -> Facts:
    change: Change | Refused = Refused("it isn't open")
    tip = default_tip(forge)
    if pull.state == "open":
        try:
            change = _on_current_base(forge, kind, proposal, pull, tip)
        except Refused as refusal:
            change = refusal
    signatures = forge.review_state(pull)  # after the slow part, so that it is as fresh as can be
    is_wanted = isinstance(change, Change) and APPROVE_LABEL in signatures.labels
    ci = read_ci(forge, pull, tip) if is_wanted else Ci()
    return Facts(pull, forge.default_branch(), signatures, change, ci, tip)


def landed(forge: Forge, proposal: Proposal, commit: str) -> Change:
    """What the merge that ended in `commit` did to the proposal's file. It must be fetched."""
    # A rebase or a fast-forward lands our commit first, and then each edit that a human made.
    first = [commit, *_commits_named_after(forge, proposal, commit, "--first-parent")][-1]
    before, after = (forge.git.read(at, proposal.path) or b"" for at in (f"{first}^", commit))
    return Change(proposal.path, before, after)


def _is_stamped(forge: Forge, proposal: Proposal, pull: Pull) -> bool:
    forge.fetch_head(pull)
    return proposal.stamp in stamps_on(forge.git, proposal, pull.head)


def _is_older(forge: LocalForge, proposal: Proposal, pull: Pull) -> bool:
    """Whether a local branch, or what is left of one, is an earlier proposal's with this id."""
    if stamps := stamps_on(forge.git, proposal, pull.head):
        return proposal.stamp not in stamps
    is_behind = not forge.git.attempt(
        "merge-base", "--is-ancestor", pull.head, proposal.base_commit
    ).returncode
    return is_behind and not forge.tip(pull.branch)


def _commits_named_after(forge: Forge, proposal: Proposal, tip: str, *options: str) -> list[str]:
    """Newest first."""
    ours = (f"--grep=^{proposal.id}: ", tip, f"^{proposal.base_commit}")
    return forge.git.attempt("rev-list", *options, *ours).stdout.decode().split()


def _on_current_base(forge: Forge, kind: Kind, proposal: Proposal, pull: Pull, tip: str) -> Change:
    written = _actual_change(forge, proposal, pull, tip)
    kind.check(written)
    change = kind.rebase(written, forge.git.read(tip, proposal.path) or b"")
    if written.before != (tested := forge.git.read(proposal.base_commit, proposal.path) or b""):
        # The base was merged into the branch, which must not hide what changed on it.
        kind.check_premise(change, tested)
    if change is not written:
        kind.check(change)
    return change


def _actual_change(forge: Forge, proposal: Proposal, pull: Pull, tip: str) -> Change:
    git = forge.git
    forge.fetch_head(pull)
    forks = git.attempt("merge-base", "--all", tip, pull.head).stdout.decode().split()
    if len(forks) != 1:
        raise Stale("it has no single commit in common with the base", reason="does-not-apply")
    if not own_commits(git, tip, pull.head, proposal.id) and has_its_lines(forge, proposal, tip):
        raise Refused("the default branch has this change already", reason="already-on-base")
    fields = git.run("diff-tree", "-r", "-z", "--no-renames", forks[0], pull.head).split("\0")
    touched = dict(zip(fields[1::2], fields[::2], strict=False))
    if not touched:
        raise Refused("it changes nothing", reason="no-change")
    old_mode, new_mode, *_ = touched.get(proposal.path, ":none missing").lstrip(":").split()
    comes_or_goes = proposal.task and {old_mode, new_mode} == {"000000", "100644"}
    if touched.keys() != {proposal.path} or not (old_mode == new_mode or comes_or_goes):
        raise Refused(
            f"it may only change the text of {proposal.path}, and touches {', '.join(touched)}",
            remedy="Take the rest off the branch.",
            reason="other-files",
        )
    before, after = (git.read(at, proposal.path) or b"" for at in (forks[0], pull.head))
    return Change(proposal.path, before, after)

"""Undoing an applied proposal is a proposal too: it goes through the same gate."""

from bot.errors import Refused
from bot.gate.outcomes import clean_reason
from bot.proposals import patch as patches
from bot.proposals import record
from bot.proposals.filing import file, publish
from bot.proposals.patch import Change, Patch, read_base
from bot.proposals.pull_text import backtest_section
from bot.proposals.record import Proposal
from bot.proposals.strategy_kind import StrategyKind
from bot.rules.backtest import backtest
from bot.text import escape
from bot.workspace.workspace import Workspace


def propose_revert(workspace: Workspace, typed_id: str, reason: str | None) -> Proposal:
    reason = clean_reason(reason or "") or None
    state = workspace.store.read()
    applied = record.find(state, typed_id)
    if applied.task:
        remedy = "Use `countersign todo` to edit, lock or unlock it."
        raise Refused(f"{applied.id} is about a task", remedy=remedy, reason="not-applied")
    if applied.status != "applied" or applied.reverts:
        what = "a revert itself" if applied.status == "applied" else applied.status
        remedy = "Only an applied change can be reverted."
        raise Refused(f"{applied.id} is {what}", remedy=remedy, reason="not-applied")
    for earlier in record.load_proposals(state, state.index.open.values()):
        if earlier.reverts == applied.id and earlier.status == "open" and not earlier.url:
            return publish(workspace, earlier)  # the run that filed it couldn't open it
    domain = workspace.domain(applied.domain)
    base = read_base(workspace.forge, domain.strategy_path)  # the domain may have been moved
    kind = StrategyKind(domain, is_revert=True)
    change = _undoing(workspace, kind, applied, base.content)
    comparisons = backtest(*kind.sides(change), domain.history(state), workspace.today())
    draft = Proposal(
        domain=applied.domain,
        path=domain.strategy_path,
        title=f"Revert {applied.id}, {applied.title}",
        theme=applied.theme,
        themes=applied.themes,
        base_commit=base.commit,
        base_blob=base.blob,
        opened=workspace.now(),
        reverts=applied.id,
        revert_reason=reason,
        patch=Patch.of(change).content,
        sections={
            "Observation": f"The owner asked to undo {applied.id}.",
            "Proposal": "Bring back the lines that it replaced.",
            "Rationale": escape.markdown(reason or "No reason was given."),
            "Expected impact": f"{applied.id} stays on record, and counts as a rejection.",
            "Backtest": backtest_section(comparisons),
        },
    )
    filed = file(workspace, draft, workspace.today())
    if not filed.admission.status:
        raise Refused(filed.admission.explanation, reason=filed.admission.reason)
    return filed.proposal


def _undoing(workspace: Workspace, kind: StrategyKind, applied: Proposal, now: bytes) -> Change:
    """Starts from the file as it was merged, so the lines can't be undone in another place."""
    commit = applied.merge_commit
    merged = (workspace.forge.git.read(commit, applied.path) if commit else None) or now
    earlier = patches.apply_patch(applied.patch, applied.path, merged, reverse=True)
    try:
        if earlier is None:
            raise Refused("its lines are no longer there", reason="does-not-apply")
        change = kind.rebase(Change(kind.domain.strategy_path, merged, earlier), now)
        kind.check(change)
    except Refused as refusal:
        raise Refused(
            f"{applied.id} can't be reverted: {refusal.what}",
            remedy=f"Edit {kind.domain.strategy_path} by hand.",
            reason=refusal.reason,
        ) from None
    return change

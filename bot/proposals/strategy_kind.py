"""All that differs between kinds of proposal: each one's own check of a change."""

from dataclasses import dataclass
from typing import Protocol

from bot.errors import InputError, Refused
from bot.proposals import patch as patches
from bot.proposals.admission import changed_rules
from bot.proposals.limits import broken_rule, check_limits
from bot.proposals.patch import Change, Patch, Stale, require_utf8
from bot.proposals.record import Proposal
from bot.rules.strategy import Strategy
from bot.settings.schema import Settings
from bot.tasks.proposal_kind import TaskKind
from bot.workspace.domain import Domain


class Kind(Protocol):
    def check(self, change: Change) -> None:
        """Raises Refused if the change is outside this kind's limits."""

    def rebase(self, change: Change, current: bytes) -> Change:
        """The same change, made to `current`. Raises Stale."""

    def check_premise(self, change: Change, argued_on: bytes) -> None:
        """Raises Stale if what it changes is no longer as it was in `argued_on`."""


def kind_of(proposal: Proposal, settings: Settings) -> Kind:
    if proposal.task:
        return TaskKind(proposal.task.action)
    return StrategyKind(Domain(proposal.domain, settings), is_revert=bool(proposal.reverts))


@dataclass(frozen=True)
class StrategyKind:
    domain: Domain
    is_revert: bool = False

    def sides(self, change: Change) -> tuple[Strategy, Strategy]:
        try:
            require_utf8(change.path, change.after)
            return self.domain.parse(change.old_text), self.domain.parse(change.new_text)
        except InputError as error:
            raise broken_rule(error) from None

    def check(self, change: Change) -> None:
        check_limits(*self.sides(change), Patch.of(change), is_revert=self.is_revert)

    def rebase(self, change: Change, current: bytes) -> Change:
        if current == change.before:
            return change
        if not current:
            raise Stale(f"{change.path} is gone from the default branch", reason="does-not-apply")
        if patches.merge_three_way(change, current) == current:
            raise Refused("the default branch has this change already", reason="already-on-base")
        result = patches.apply_patch(Patch.of(change).content, change.path, current)
        if result is None:
            raise Stale("`git apply --check` fails on the current file", reason="does-not-apply")
        moved = Change(change.path, current, result)
        if patches.merge_three_way(change, current) != result or self._places(
            moved
        ) != self._places(change):
            raise Stale("its lines would now land in another place", reason="lands-elsewhere")
        self.check_premise(moved, change.before)
        return moved

    def check_premise(self, change: Change, argued_on: bytes) -> None:
        drifted = changed_rules(*self.sides(Change(change.path, argued_on, change.before)))
        for rule in set(changed_rules(*self.sides(change))) & set(drifted):
            raise Stale(f"the rule {rule} has changed since the backtest", reason="rule-changed")

    def _places(self, change: Change) -> tuple[set[str], list[str]]:
        """The sections and the rules that it touches."""
        before, after = self.sides(change)
        patch = Patch.of(change)
        sections = {before.section_at(line.number).title for line in patch.removed}
        sections |= {after.section_at(line.number).title for line in patch.added}
        return sections, sorted(changed_rules(before, after))

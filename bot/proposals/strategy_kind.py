"""Checks a change to a strategy, and carries it over to a default branch that has moved on."""

from dataclasses import dataclass

from bot.errors import InputError, Refused
from bot.proposals.admission import changed_rules
from bot.proposals.limits import check_limits
from bot.proposals.patch import Change, Patch, Stale, apply_patch, merge_three_way, require_utf8
from bot.rules.strategy import Strategy
from bot.workspace.domain import Domain


@dataclass(frozen=True)
class StrategyKind:
    """The checks on a change to one domain's strategy. `gate.facts` has those for tasks."""

    domain: Domain
    is_revert: bool = False

    def sides(self, change: Change) -> tuple[Strategy, Strategy]:
        """Parses the strategy before and after a change. Raises Refused if either is broken."""
        try:
            require_utf8(change.path, change.after)
            return self.domain.parse(change.old_text), self.domain.parse(change.new_text)
        except InputError as error:
            raise Refused(f"the result doesn't parse: {error}", reason="broken-rule") from None

    def check(self, change: Change) -> None:
        """Raises Refused if a change breaks one of the limits on proposals."""
        check_limits(*self.sides(change), Patch.of(change), is_revert=self.is_revert)

    def rebase(self, change: Change, current: bytes) -> Change:
        """Returns the same change, made to the `current` content. Raises Stale if it can't be."""
        if current == change.before:
            return change
        if not current:
            raise Stale(f"{change.path} is gone from the default branch", reason="does-not-apply")
        merged = merge_three_way(change, current)
        if merged == current:
            raise Refused("the default branch has this change already", reason="already-on-base")
        result = apply_patch(Patch.of(change).content, change.path, current)
        if result is None:
            raise Stale("`git apply --check` fails on the current file", reason="does-not-apply")
        moved = Change(change.path, current, result)
        if merged != result or self._places(moved) != self._places(change):
            raise Stale("its lines would now land in another place", reason="lands-elsewhere")
        self.check_premise(moved, change.before)
        return moved

    def check_premise(self, change: Change, original: bytes) -> None:
        """Raises Stale if a rule that the change alters is no longer as it was in `original`."""
        drifted = changed_rules(*self.sides(Change(change.path, original, change.before)))
        for rule in set(changed_rules(*self.sides(change))) & set(drifted):
            raise Stale(f"the rule {rule} has changed since the backtest", reason="rule-changed")

    def _places(self, change: Change) -> tuple[set[str], list[str]]:
        """Returns the titles of the sections, and the ids of the rules, that a change touches."""
        before, after = self.sides(change)
        patch = Patch.of(change)
        sections = {before.section_at(line.number).title for line in patch.removed}
        sections |= {after.section_at(line.number).title for line in patch.added}
        return sections, sorted(changed_rules(before, after))

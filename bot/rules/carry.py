"""What makes two rules alike, and how one's repair is made to the other."""

from dataclasses import dataclass, replace
from textwrap import dedent

from bot.errors import InputError
from bot.rules.findings import Kind
from bot.rules.rule import KEYS, Rule
from bot.rules.strategy import RuleBlock, Strategy, parse_strategy

_RESPONSE = ("require", "then")
# The keys that can answer each finding. A threshold is never among them: it is the owner's.
_REPAIRS = {
    Kind.STARVED: ("basis", "window_weeks", "min_views"),
    Kind.TOOTHLESS: _RESPONSE,
    Kind.IGNORED: _RESPONSE,
    Kind.UNSATISFIABLE: _RESPONSE,
    Kind.INEFFECTIVE: _RESPONSE,
    Kind.DEFERRED: _RESPONSE,
}


@dataclass(frozen=True)
class Revision:
    """One rule, before a change and after it."""

    before: Rule
    after: Rule

    @property
    def keys(self) -> list[str]:
        return [key for key in KEYS if getattr(self.before, key) != getattr(self.after, key)]

    def keys_for(self, finding: Kind) -> list[str]:
        return [key for key in self.keys if key in _REPAIRS.get(finding, ())]


def revisions(before: Strategy, after: Strategy) -> list[Revision]:
    new = {rule.id: rule for rule in after.rules}
    return [Revision(old, new[old.id]) for old in before.rules if new.get(old.id, old) != old]


def same_shape(one: Rule, other: Rule) -> bool:
    """They measure the same thing in the same way. Names and numbers may differ."""
    shapes = {(rule.metric.text, rule.basis, rule.below is None) for rule in (one, other)}
    return len(shapes) == 1


def carry(
    keys: list[str], source: Strategy, source_id: str, target: Strategy, target_id: str
) -> Strategy | None:
    """The target, with those keys' lines as the source has them. None if its layout is too odd."""
    model, block = source.block(source_id), target.block(target_id)
    lines, theirs = target.text.split("\n"), source.text.split("\n")
    # From the bottom up, so that each edit leaves the earlier line numbers true.
    for key in sorted(keys, key=lambda key: _span(block, key).start, reverse=True):
        copied = theirs[_span(model, key)]
        lines[_span(block, key)] = dedent("\n".join(copied)).split("\n") if copied else []
    try:
        result = parse_strategy("\n".join(lines), target.source, target.counters)
        wanted = replace(block.rule, **{key: getattr(model.rule, key) for key in keys})
        return result if result.rule(target_id) == wanted else None
    except InputError:
        return None


def _span(block: RuleBlock, key: str) -> slice:
    """The lines of a key and its value. For an absent key, the place before the closing fence."""
    first = block.keys[key][1] if key in block.keys else block.last_line
    later = [line for _, line in block.keys.values() if line > first]
    return slice(first - 1, min(later, default=block.last_line) - 1)

"""The hunter as a domain: the counts that its rules judge, and what its strategy tells it.

One night in one repository is an item, as an article is elsewhere. So `basis: published` asks what
became of the window's fixes, and `basis: gained` what happened in the window.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import date, datetime, tzinfo

from bot.fixes import record as fixes
from bot.fixes.record import Fix
from bot.rules.counters import HUNTER, HUNTS
from bot.rules.evaluate import evaluate
from bot.store.snapshot import Snapshot, Transaction
from bot.workspace.domain import Domain
from bot.workspace.workspace import Workspace

_Counts = dict[tuple[str, date], Counter[str]]
"""By repository key and night."""


def record_counts(
    state: Transaction, workspace: Workspace, day: date, found: Mapping[str, int]
) -> None:
    """`found` is the bugs newly found tonight, by key. A night without any still needs its 0."""
    domain = Domain(HUNTER, workspace.settings)
    known = {item.id: item.at(day) or {} for item in domain.history(state).items}
    records = [fix for name in state.folders("hunts/fixes") for fix in fixes.in_folder(state, name)]
    counts = _tally(records, day, workspace.settings.zone)
    for key, bugs in found.items():
        counts.setdefault((key, day), Counter())["found"] = bugs

    lines = []
    for (key, night), counted in sorted(counts.items()):
        name = f"{key}@{night}"
        before = known.get(name, {})
        # A rerun finds the same bugs, or knows them already; neither may change the night's count.
        counted["found"] = max(counted["found"], before.get("found") or 0)
        row = {counter: counted[counter] for counter in HUNTS.names}
        if row != before:
            details = {"title": key, "published_at": str(night), "tags": [key]}
            lines.append(json.dumps({"date": str(day), "id": name, **details, **row}) + "\n")
    if lines:
        path = f"{domain.data}/article-performance-{day:%Y-%m}.jsonl"
        state.write(path, (state.read(path) or b"") + "".join(lines).encode())


def guidance(workspace: Workspace, state: Snapshot, day: date) -> str:
    """Words for the hunter's prompt, and nothing else: no code acts on them."""
    domain = Domain(HUNTER, workspace.settings)
    if not workspace.binding.has(domain.strategy_path):
        return ""
    strategy, history = domain.strategy(workspace.binding), domain.history(state)
    in_force = [
        f"- {rule.id}: {rule.describe()} {rule.then or ''}".rstrip()
        for rule in strategy.rules
        if evaluate(rule, history, day).in_force
    ]
    verdict = ["In force tonight:", *in_force] if in_force else ["No rule is in force tonight."]
    return "\n".join([strategy.text.rstrip(), "", *verdict])


def _tally(records: list[Fix], day: date, zone: tzinfo) -> _Counts:
    def day_of(moment: datetime) -> date:
        return moment.astimezone(zone).date()

    counts: _Counts = defaultdict(Counter)
    for fix in records:
        if fix.status == "held" or day_of(fix.opened) > day:
            continue
        night = counts[fix.repo.key, day_of(fix.opened)]
        night["proposed"] += 1
        if fix.status != "open" and day_of(fix.decided or fix.opened) <= day:
            night[fix.status] += 1
    return counts

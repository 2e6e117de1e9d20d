"""Each rule's recent weeks. A week that has ended can't change, so they are worked out once."""

from datetime import timedelta

from bot.errors import InputError
from bot.rules.backtest import strip
from bot.rules.caveats import caveats
from bot.rules.evaluate import evaluate
from bot.store.index import Stored
from bot.store.snapshot import Snapshot
from bot.workspace.domain import METRICS, Domain
from bot.workspace.readings import strips_path
from bot.workspace.workspace import Workspace

WEEKS = 26


class RuleStrip(Stored):
    id: str
    state: str
    in_force: bool
    strip: str


class Strips(Stored):
    premise: list[str]
    """All that they were worked out from."""
    rules: list[RuleStrip]
    notes: list[str] = []
    """The keys and articles that the verdicts leave out."""


def kept_strips(state: Snapshot, domain: Domain) -> Strips | None:
    """None if there are none, or if the file is damaged: they are then worked out again."""
    path = strips_path(domain)
    try:
        return Strips.from_json(state.require(path), path) if state.exists(path) else None
    except InputError as error:
        error.remedy = "It is only a cache, and the next scheduled run writes it again."
        state.set_aside(error)
        return None


def strips_of(workspace: Workspace, state: Snapshot, domain: Domain) -> Strips:
    """To the end of last week."""
    rules, today = domain.strategy(workspace.binding).rules, workspace.today()
    sunday = today - timedelta(today.isoweekday())
    # Only the Observer's file for the month can have grown without changing those weeks.
    settled = [
        p
        for p in domain.files(state, METRICS)
        if not f"{sunday:%Y-%m}" <= p.rpartition("performance-")[2][:7] <= f"{today:%Y-%m}"
    ]
    premise = [
        str(sunday),
        workspace.settings.timezone,
        *(r.hash for r in rules),
        state.digest(settled),
    ]
    kept = kept_strips(state, domain)
    if kept and kept.premise == premise and "notes" in kept.model_fields_set:
        return kept
    history = domain.history(state) if rules else None
    evaluations = [evaluate(rule, history, sunday) for rule in rules if history]
    return Strips(
        premise=premise,
        rules=[
            RuleStrip(id=e.rule.id, state=e.state, in_force=e.in_force, strip=strip(e)[-WEEKS:])
            for e in evaluations
        ],
        notes=caveats(history, evaluations) if history else [],
    )

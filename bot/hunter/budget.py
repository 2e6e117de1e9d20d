"""A night's dollars in the ledger: held by the plan, then charged or given back."""

import os
from collections.abc import Collection
from datetime import date

from bot.fixes.repos import Listed
from bot.roles.hunter.night import Catch, Night, Setback
from bot.settings.schema import Budget, Settings
from bot.store import ledger
from bot.store.index import Hold, Index
from bot.store.ledger import OverBudget, Reservation

_ROLE = "hunter"


def this_job() -> str | None:
    run = os.environ.get("GITHUB_RUN_ID")
    return f"{run}/{os.environ.get('GITHUB_RUN_ATTEMPT', '1')}" if run else None


def pays(settings: Settings, repo: Listed) -> bool:
    """Whether hunting the repository may cost money."""
    own = settings.hunt.for_repo(repo.names)
    return own.is_unmetered if own.agent_command else bool(settings.model.for_role("hunter"))


def hold(index: Index, settings: Settings, today: date, night: Night) -> None:
    """Gives each repository that pays its reservation, or the reason why it has none."""
    budget = settings.budget
    unsettled = [each for holds in index.holds.values() for each in holds.values()]
    # The ledger as it would be without other nights' holds, which shows whom those keep out.
    without = Index(spend={day: dict(roles) for day, roles in index.spend.items()})
    for each in unsettled:
        ledger.settle(without, _reservation(each), 0)

    for assignment in (each for each in night.to_hunt if pays(settings, each.repo)):
        whole = settings.hunt.for_repo(assignment.repo.names).is_unmetered
        room = try_reserving(without, budget, today, budget.repo_night)
        would_fit = room >= budget.repo_night if whole else room
        try:
            held = _reserve(index, budget, today, whole=whole)
        except OverBudget as refusal:
            if would_fit and unsettled:
                assignment.failure = _kept_out_by(unsettled)
            else:
                assignment.skipped = Setback.of(refusal)
            continue
        assignment.reservation = held
        index.holds.setdefault(night.key, {})[assignment.repo.key] = Hold(
            day=held.day, usd=held.usd, run=night.id, job=night.job
        )


def _reserve(index: Index, budget: Budget, today: date, *, whole: bool) -> Reservation:
    """An agent that isn't metered can't be stopped short, so it needs the `whole` allowance."""
    held = ledger.reserve(index, budget, _ROLE, today, budget.repo_night)
    if whole and held.usd < budget.repo_night:
        ledger.settle(index, held, 0)
        raise OverBudget(
            f"${held.usd:.2f} is left for the hunt, and an outside agent is charged "
            f"${budget.repo_night:.2f}",
            remedy="Wait, or raise the cap under [budget] in countersign.toml.",
        )
    return held


def try_reserving(scratch: Index, budget: Budget, today: date, usd: float) -> float:
    """How much of `usd` is granted, in a ledger that won't be kept."""
    try:
        return ledger.reserve(scratch, budget, _ROLE, today, usd).usd
    except OverBudget:
        return 0


def give_back(index: Index, night_key: str, *, but_for: Collection[str] = ()) -> None:
    """Only for a night that is over, and whose other repositories are known not to have begun."""
    for key in [key for key in index.holds.get(night_key, {}) if key not in but_for]:
        if held := _take(index, night_key, key):
            ledger.settle(index, held, 0)


def covering(index: Index, today: date, night: Night, key: str, catch: Catch) -> Reservation:
    """What the catch's cost replaces: the hold for a first try, and nothing for a later one."""
    held = None if catch.is_retry else _take(index, night.key, key)
    return held or Reservation(today, _ROLE, 0)


def _take(index: Index, night_key: str, key: str) -> Reservation | None:
    holds = index.holds.get(night_key, {})
    held = holds.pop(key, None)
    if not holds:
        index.holds.pop(night_key, None)
    return _reservation(held) if held else None


def _reservation(held: Hold) -> Reservation:
    return Reservation(held.day, _ROLE, held.usd)


def _kept_out_by(holds: Collection[Hold]) -> Setback:
    newest = max(holds, key=lambda each: each.day).run
    message = (
        f"It wasn't hunted: ${sum(each.usd for each in holds):.2f} of the budget is held by hunts "
        f"that never said what they spent, such as {newest}. If that one is still going, run again "
        "when it ends. If it died, wait, or raise the cap under [budget] in countersign.toml."
    )
    return Setback(reason="budget-held", message=message)

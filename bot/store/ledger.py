"""Tracks spending by day and role. Work is charged its cap first, so a killed run still counts."""

from dataclasses import dataclass
from datetime import date, timedelta

from bot.errors import Refused
from bot.settings.schema import Budget
from bot.store.index import Index

_RETENTION = timedelta(days=62)
_LEAST_USEFUL_SHARE = 0.25  # with less of its cap than this, a run would only be cut short


class OverBudget(Refused):
    reason = "over-budget"


@dataclass(frozen=True)
class Reservation:
    """Dollars that were charged in advance, until `settle` replaces them with the real cost."""

    day: date
    role: str
    usd: float


def spent(index: Index, first: date, last: date, role: str | None = None) -> float:
    """Returns the dollars spent or reserved from `first` to `last`, by one role or by all."""
    return sum(
        usd
        for day, roles in index.spend.items()
        for name, usd in roles.items()
        if first <= day <= last and role in (None, name)
    )


def reserve(index: Index, budget: Budget, role: str, today: date, wanted: float) -> Reservation:
    """Reserves `wanted` dollars, or as much as the caps allow. Raises OverBudget if too little."""
    left: dict[str, float] = {}
    for period, first, cap in (
        ("day", today, budget.day),
        ("month", today.replace(day=1), budget.month),
    ):
        left[f"the {period}'s cap of ${cap:g}"] = cap - spent(index, first, today)
        if role == "hunter":
            share = cap * budget.hunt_share - spent(index, first, today, role)
            left[f"the hunt's share of the {period}'s cap"] = share
    limit, remaining = min(left.items(), key=lambda item: item[1])
    if remaining < wanted * _LEAST_USEFUL_SHARE:
        raise OverBudget(
            f"${max(remaining, 0):.2f} is left of {limit}, and this work may cost ${wanted:.2f}",
            remedy="Wait, or raise the cap under [budget] in countersign.toml.",
        )
    reservation = Reservation(today, role, min(wanted, max(remaining, 0)))
    index.spend = {day: roles for day, roles in index.spend.items() if day > today - _RETENTION}
    index.holds = {
        night: holds
        for night, holds in index.holds.items()
        if any(hold.day in index.spend for hold in holds.values())
    }
    _add(index, reservation, reservation.usd)
    return reservation


def settle(index: Index, reservation: Reservation, cost: float) -> None:
    _add(index, reservation, cost - reservation.usd)


def warnings(index: Index, budget: Budget, today: date) -> dict[str, str]:
    """Returns a warning for each spending cap that is nearly used up, keyed by its period."""
    periods = {
        str(today): (today, budget.day),
        f"{today:%Y-%m}": (today.replace(day=1), budget.month),
    }
    return {
        f"spend {period}": f"Spending for {period} is ${usd:.2f}, and its cap is ${cap:g}."
        for period, (first, cap) in periods.items()
        if (usd := spent(index, first, today)) and usd >= cap * budget.alert_at
    }


def _add(index: Index, reservation: Reservation, usd: float) -> None:
    roles = index.spend.setdefault(reservation.day, {})
    roles[reservation.role] = round(roles.get(reservation.role, 0) + usd, 6)

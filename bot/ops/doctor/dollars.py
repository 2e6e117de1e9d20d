"""What a month may cost at the caps, and what it does cost at the recorded pace."""

from collections.abc import Iterator
from datetime import timedelta

from bot.errors import CountersignError
from bot.fixes.repos import Listed
from bot.ops.doctor.exam import Exam
from bot.ops.doctor.findings import CannotCheck, Findings, ok, warning
from bot.runs.schedule import slots_of
from bot.settings.hunt import RepoHunt
from bot.settings.schema import ModelRole
from bot.store import ledger
from bot.store.index import Index

MONTH_DAYS = 30
_RAISE = "Raise the cap under [budget], or run less: fewer repositories, topics or days."


def dollars(exam: Exam) -> Findings:
    if unmetered := [repo.name for repo in exam.repos if _hunt_of(exam, repo).is_unmetered]:
        yield ok(
            f"what the outside agent spends on {', '.join(unmetered)} can't be metered, "
            f"so each hunt is charged ${exam.settings.budget.repo_night:.2f}"
        )
    elif not exam.models:
        yield ok("no model is used, so nothing is spent")
        return
    yield from _at_the_caps(exam)
    yield from _at_the_recorded_pace(exam)


def _at_the_caps(exam: Exam) -> Findings:
    budget, costs = exam.settings.budget, dict.fromkeys(exam.models, 0.0)
    if night := _hunt_night(exam):
        costs["hunter"] = 0.0
    for role, domain, usd in _runs(exam):
        if role in costs:
            slots = slots_of(exam.settings, role, domain)
            costs[role] += usd * len(slots.weekdays) * len(slots.times) * MONTH_DAYS / 7
    total, by_role = sum(costs.values()), ", ".join(f"{r} ${usd:.2f}" for r, usd in costs.items())
    said = f"if every run spent its cap, {MONTH_DAYS} days would cost ${total:.2f} ({by_role})"
    if total > budget.month:
        yield warning(f"{said}; work stops at the month's cap of ${budget.month:g}", _RAISE)
    else:
        yield ok(f"{said}; the month's cap is ${budget.month:g}")

    if "hunter" in costs:
        periods = ("day", night, budget.day), ("month", costs["hunter"], budget.month)
        for period, usd, cap in periods:
            if usd > (share := cap * budget.hunt_share):
                message = f"the hunt may want ${usd:.2f} a {period}, and its share is ${share:.2f}"
                yield warning(f"{message}, so some repositories would wait", _RAISE)


def _runs(exam: Exam) -> Iterator[tuple[ModelRole, str | None, float]]:
    """Each role's work on each domain, and the most that one slot of it costs."""
    budget = exam.settings.budget
    for domain in exam.content_domains:
        articles = 1 if domain.settings.cadence == "daily" else domain.settings.topics
        yield "strategist", domain.name, budget.plan
        yield "marketer", domain.name, budget.article * articles
    for domain in exam.workspace.domains():
        yield "evolver", domain.name, budget.evolve
    yield "hunter", None, _hunt_night(exam)


def _hunt_night(exam: Exam) -> float:
    """The most that one night's hunt is charged, for all repositories."""
    hunts = [_hunt_of(exam, repo) for repo in exam.repos]
    uses_model = "hunter" in exam.models
    paid = sum(hunt.is_unmetered or (uses_model and not hunt.agent_command) for hunt in hunts)
    return exam.settings.budget.repo_night * paid


def _hunt_of(exam: Exam, repo: Listed) -> RepoHunt:
    return exam.settings.hunt.for_repo(repo.names)


def _at_the_recorded_pace(exam: Exam) -> Findings:
    index, today, budget = _index(exam), exam.workspace.today(), exam.settings.budget
    since = today - timedelta(MONTH_DAYS - 1)
    first = max(min(index.spend, default=today), since)
    if not (spent := ledger.spent(index, first, today)):
        return
    days = max((today - first).days + 1, 7)  # a weekly role's day isn't every day
    pace = spent / days * MONTH_DAYS
    said = f"${spent:.2f} was spent in {days} days, which makes ${pace:.2f} a month"
    yield warning(said, _RAISE) if pace >= budget.month * budget.alert_at else ok(said)


def _index(exam: Exam) -> Index:
    try:
        return exam.state.index
    except CountersignError as error:
        remedy = error.remedy or "Check that git can fetch the branch countersign-state."
        raise CannotCheck(f"the recorded spend: {error.what}", remedy=remedy) from None

"""The workflow files: when they start, and the minutes that they will be billed for."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from math import ceil
from typing import Self

from bot.admin.doctor.context import (
    CannotCheck,
    DoctorContext,
    Findings,
    catching_errors,
    failed,
    ok,
    warning,
)
from bot.errors import CountersignError, InputError
from bot.fixes.repos import RepoEntry
from bot.schedule.roles import HUNTER, ROLES, Role, domains_for
from bot.schedule.slots import cron_lines, slots_of, workflow_path, workflows_for
from bot.settings.hunt import RepoHunt
from bot.store import ledger
from bot.store.index import Index
from bot.text.yaml import load_mapping

# JOINED: What a month may cost at the caps, and what it does cost at the recorded pace.

MONTH_DAYS = 30
_RAISE = "Raise the cap under [budget], or run less: fewer repositories, topics or days."


def dollars(exam: DoctorContext) -> Findings:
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


def _at_the_caps(exam: DoctorContext) -> Findings:
    budget, costs = exam.settings.budget, dict.fromkeys(exam.models, 0.0)
    if night := _hunt_night(exam):
        costs[HUNTER.name] = 0.0
    for role, domain, usd in _runs(exam):
        if role.name in costs:
            slots = slots_of(exam.settings, role, domain)
            costs[role.name] += usd * len(slots.weekdays) * len(slots.times) * MONTH_DAYS / 7
    total, by_role = sum(costs.values()), ", ".join(f"{r} ${usd:.2f}" for r, usd in costs.items())
    said = f"if every run spent its cap, {MONTH_DAYS} days would cost ${total:.2f} ({by_role})"
    if total > budget.month:
        yield warning(f"{said}; work stops at the month's cap of ${budget.month:g}", _RAISE)
    else:
        yield ok(f"{said}; the month's cap is ${budget.month:g}")

    if HUNTER.name in costs:
        periods = ("day", night, budget.day), ("month", costs[HUNTER.name], budget.month)
        for period, usd, cap in periods:
            if usd > (share := cap * budget.hunt_share):
                message = f"the hunt may want ${usd:.2f} a {period}, and its share is ${share:.2f}"
                yield warning(f"{message}, so some repositories would wait", _RAISE)


def _runs(exam: DoctorContext) -> Iterator[tuple[Role, str | None, float]]:
    """Each role's work on each domain, and the most that one slot of it costs."""
    for role in ROLES:
        if role.domain_cap:
            for name in filter(None, domains_for(exam.workspace, role)):
                domain = exam.workspace.domain(name).settings
                yield role, name, role.domain_cap(exam.settings.budget, domain)
    yield HUNTER, None, _hunt_night(exam)


def _hunt_night(exam: DoctorContext) -> float:
    """The most that one night's hunt is charged, for all repositories."""
    hunts = [_hunt_of(exam, repo) for repo in exam.repos]
    uses_model = HUNTER.name in exam.models
    paid = sum(hunt.is_unmetered or (uses_model and not hunt.agent_command) for hunt in hunts)
    return exam.settings.budget.repo_night * paid


def _hunt_of(exam: DoctorContext, repo: RepoEntry) -> RepoHunt:
    return exam.settings.hunt.for_repo(repo.names)


def _at_the_recorded_pace(exam: DoctorContext) -> Findings:
    index, today, budget = _index(exam), exam.workspace.today(), exam.settings.budget
    since = today - timedelta(MONTH_DAYS - 1)
    first = max(min(index.spend, default=today), since)
    if not (spent := ledger.spent(index, first, today)):
        return
    days = max((today - first).days + 1, 7)  # a weekly role's day isn't every day
    pace = spent / days * MONTH_DAYS
    said = f"${spent:.2f} was spent in {days} days, which makes ${pace:.2f} a month"
    yield warning(said, _RAISE) if pace >= budget.month * budget.alert_at else ok(said)


def _index(exam: DoctorContext) -> Index:
    try:
        return exam.state.index
    except CountersignError as error:
        remedy = error.remedy or "Check that git can fetch the branch countersign-state."
        raise CannotCheck(f"the recorded spend: {error.what}", remedy=remedy) from None


FREE_MINUTES = 2000
JOB_MINUTES = 2  # a checkout, an install and a short command, rounded up as GitHub does
_INIT = "Run `countersign init` again, then commit and push."


@dataclass(frozen=True)
class _Workflow:
    crons: list[str]
    jobs: int
    matrix_jobs: int

    @classmethod
    def read(cls, exam: DoctorContext, name: str) -> Self:
        path = workflow_path(name)
        if not exam.workspace.binding.has(path):
            raise InputError("this workflow is missing", where=path, remedy=_INIT)
        data = load_mapping(exam.workspace.binding.document(path).text, path).data
        try:
            schedule = data["on"].get("schedule", []) if isinstance(data["on"], dict) else []
            matrices = ["matrix" in job.get("strategy", {}) for job in data["jobs"].values()]
            crons = [" ".join(entry["cron"].split()) for entry in schedule]
        except (AttributeError, LookupError, TypeError):
            raise InputError("this isn't a workflow", where=path, remedy=_INIT) from None
        return cls(crons, matrices.count(False), matrices.count(True))


def cron(exam: DoctorContext) -> Findings:
    if _runs_on_a_server(exam):
        yield ok("there are no workflows: call `countersign run` from cron")
        return
    names = workflows_for(exam.settings.parts)
    faults = [fault for name in names for fault in catching_errors(_cron, exam, name)]
    yield from faults or [ok("the workflows start when the settings say")]


def minutes(exam: DoctorContext) -> Findings:
    if _runs_on_a_server(exam):
        return
    if exam.privacy is False:
        yield ok("a public repository's minutes are free")
        return
    try:
        by_workflow = dict(_minutes(exam))
    except InputError:
        raise CannotCheck("a workflow can't be read", remedy="Mend `cron` first.") from None
    total = sum(by_workflow.values())
    said = (
        f"about {total:,} of the {FREE_MINUTES:,} free minutes in {MONTH_DAYS} days "
        f"({', '.join(f'{name} {used:,}' for name, used in by_workflow.items())}), assuming "
        f"{JOB_MINUTES} minutes a job, all of `hunt.minutes` for each repository, "
        "and scheduled starts only"
    )
    remedy = "Hunt on fewer nights or for fewer minutes, run on a server, or pay for the rest."
    yield warning(said, remedy) if total > FREE_MINUTES else ok(said)


def _runs_on_a_server(exam: DoctorContext) -> bool:
    has_workflows = any(exam.workspace.binding.glob(workflow_path("*")))
    return not has_workflows and not exam.keys_are_on_actions


def _cron(exam: DoctorContext, name: str) -> Findings:
    written, wanted = _Workflow.read(exam, name).crons, cron_lines(exam.settings, name)
    if set(written) != set(wanted):
        has, should = ("; ".join(lines) or "no time" for lines in (written, wanted))
        yield failed(f"{workflow_path(name)} starts at {has}, but the settings say {should}", _INIT)


def _minutes(exam: DoctorContext) -> Iterator[tuple[str, int]]:
    for name in workflows_for(exam.settings.parts):
        if starts := sum(map(_starts_a_week, cron_lines(exam.settings, name))):
            workflow = _Workflow.read(exam, name)
            weekly = starts * workflow.jobs * JOB_MINUTES
            if name == HUNTER.command:
                weekly = _hunt_minutes_a_week(exam, workflow, starts)
            yield name, ceil(weekly * MONTH_DAYS / 7)


def _hunt_minutes_a_week(exam: DoctorContext, workflow: _Workflow, starts: int) -> int:
    """A start that is only there for daylight saving ends after its first job."""
    slots, hunt = exam.settings.schedule.hunter, exam.settings.hunt
    nights = len(slots.weekdays) * len(slots.times)
    hunting = sum(JOB_MINUTES + ceil(hunt.for_repo(repo.names).minutes) for repo in exam.repos)
    night = workflow.jobs * JOB_MINUTES + workflow.matrix_jobs * hunting
    return nights * night + (starts - nights) * JOB_MINUTES


def _starts_a_week(line: str) -> int:
    """Of one of our own lines, which have one minute and no ranges."""
    _, hours, _, _, days = line.split()
    return len(hours.split(",")) * (7 if days == "*" else len(days.split(",")))

"""The workflow files: when they start, and the minutes that they will be billed for."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import Self

from bot.errors import InputError
from bot.ops.doctor.dollars import MONTH_DAYS
from bot.ops.doctor.exam import Exam
from bot.ops.doctor.findings import CannotCheck, Findings, alone, failed, ok, warning
from bot.runs.cron import cron_lines, workflow_path, workflows_for
from bot.text.yaml import load_mapping

FREE_MINUTES = 2000
JOB_MINUTES = 2  # a checkout, an install and a short command, rounded up as GitHub does
_INIT = "Run `countersign init` again, then commit and push."


@dataclass(frozen=True)
class _Workflow:
    crons: list[str]
    jobs: int
    matrix_jobs: int

    @classmethod
    def read(cls, exam: Exam, name: str) -> Self:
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


def cron(exam: Exam) -> Findings:
    if _runs_on_a_server(exam):
        yield ok("there are no workflows: call `countersign run` from cron")
        return
    names = workflows_for(exam.settings.parts)
    faults = [fault for name in names for fault in alone(_cron, exam, name)]
    yield from faults or [ok("the workflows start when the settings say")]


def minutes(exam: Exam) -> Findings:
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


def _runs_on_a_server(exam: Exam) -> bool:
    has_workflows = any(exam.workspace.binding.glob(workflow_path("*")))
    return not has_workflows and not exam.at_desk


def _cron(exam: Exam, name: str) -> Findings:
    written, wanted = _Workflow.read(exam, name).crons, cron_lines(exam.settings, name)
    if set(written) != set(wanted):
        has, should = ("; ".join(lines) or "no time" for lines in (written, wanted))
        yield failed(f"{workflow_path(name)} starts at {has}, but the settings say {should}", _INIT)


def _minutes(exam: Exam) -> Iterator[tuple[str, int]]:
    for name in workflows_for(exam.settings.parts):
        if starts := sum(map(_starts_a_week, cron_lines(exam.settings, name))):
            workflow = _Workflow.read(exam, name)
            weekly = starts * workflow.jobs * JOB_MINUTES
            if name == "hunt":
                weekly = _hunt_minutes_a_week(exam, workflow, starts)
            yield name, ceil(weekly * MONTH_DAYS / 7)


def _hunt_minutes_a_week(exam: Exam, workflow: _Workflow, starts: int) -> int:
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

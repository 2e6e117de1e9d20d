"""Every check, in the order shown, and where each applies. `docs/doctor.md` has a row for each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bot.ops.doctor import (
    actions,
    dashboard,
    dollars,
    files,
    machine,
    repository,
    services,
    stored,
    targets,
)
from bot.ops.doctor.exam import Exam
from bot.ops.doctor.findings import WORST_FIRST, Finding, Findings, Status, alone
from bot.settings.schema import Part
from bot.workspace.workspace import Workspace


@dataclass(frozen=True)
class Check:
    name: str
    look: Callable[[Exam], Findings]
    part: Part | None = None
    on_github: bool = False

    def findings(self, exam: Exam) -> Findings:
        if self.part and self.part not in exam.settings.parts:
            return
        if not self.on_github or exam.hosting.repository:
            yield from self.look(exam)


@dataclass(frozen=True)
class Result:
    name: str
    findings: tuple[Finding, ...]

    @property
    def status(self) -> Status:
        return min((finding.status for finding in self.findings), key=WORST_FIRST.index)


CHECKS = (
    Check("branch", files.branch),
    Check("settings", files.settings),
    Check("git", machine.git),
    Check("strategies", files.strategies),
    Check("tasks", files.tasks),
    Check("repos", files.repos, part="hunter"),
    Check("stock", stored.stock_files),
    Check("prompts", files.prompts),
    Check("state", stored.state_files),
    Check("app", repository.app),
    Check("access", targets.access),
    Check("leaks", targets.leaks, part="hunter", on_github=True),
    Check("labels", repository.labels, on_github=True),
    Check("issues", dashboard.issues, on_github=True),
    Check("protection", repository.protection, on_github=True),
    Check("workflows", repository.workflows, on_github=True),
    Check("cron", actions.cron, on_github=True),
    Check("author", targets.author),
    Check("model", services.model),
    Check("platforms", services.platforms, part="content"),
    Check("telegram", services.telegram),
    Check("sandbox", machine.sandbox, part="hunter"),
    Check("dollars", dollars.dollars),
    Check("minutes", actions.minutes, on_github=True),
)


def examine(workspace: Workspace) -> Iterator[Result]:
    """A check with nothing to look at gives no result."""
    exam = Exam(workspace)
    for check in CHECKS:
        if findings := tuple(dict.fromkeys(alone(check.findings, exam))):
            yield Result(check.name, findings)

"""Whether the status can be kept in an issue."""

from bot.ops.doctor.exam import Exam
from bot.ops.doctor.findings import Findings, ok, warning
from bot.ops.status.dashboard import ISSUES_OFF, TURN_ISSUES_ON


def issues(exam: Exam) -> Findings:
    yield ok("Issues are on") if exam.github.has_issues() else warning(ISSUES_OFF, TURN_ISSUES_ON)

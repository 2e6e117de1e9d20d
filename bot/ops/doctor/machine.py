"""The programs that the work needs."""

import re
import shutil

from bot.git import Git
from bot.ops.doctor.exam import ON_ACTIONS, Exam
from bot.ops.doctor.findings import CannotCheck, Findings, failed, ok, warning
from bot.sandbox.bubblewrap import require_sandbox

_LEAST_GIT = (2, 38)
_INSTALL_GIT = "Install git 2.38 or later."


def git(exam: Exam) -> Findings:
    if not shutil.which("git"):
        yield failed("git isn't installed", _INSTALL_GIT)
        return
    version = Git(exam.workspace.root).run("--version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _LEAST_GIT:
        yield warning(f"{version} is too old for some merges", _INSTALL_GIT)
    else:
        yield ok(version)


def sandbox(exam: Exam) -> Findings:
    if exam.at_desk:
        raise CannotCheck("the hunt runs on Actions, not on this machine", remedy=ON_ACTIONS)
    require_sandbox()
    yield ok("bubblewrap starts")

"""How the workspace's repository is set up on GitHub."""

from bot.errors import CountersignError
from bot.forge.github.tokens import ID_VARIABLE, KEY_VARIABLE, Access
from bot.forge.protocol import APPROVE_LABEL, REJECT_LABEL
from bot.ops.doctor.exam import ON_ACTIONS, Exam
from bot.ops.doctor.findings import CannotCheck, Findings, failed, ok, warning
from bot.store.store import BRANCH

_INIT = "Run `countersign init --github`."


def app(exam: Exam) -> Findings:
    hosting = exam.workspace.hosting  # the one check that reports why this can't be found
    if not hosting.repository:
        return
    if isinstance(exam.privacy, CountersignError):
        raise exam.privacy
    if not exam.at_desk:
        hosting.require_app().token(hosting.repository, Access.WRITE)
        yield ok(f"the App can write to {hosting.repository}")
    elif missing := sorted({ID_VARIABLE, KEY_VARIABLE} - exam.stored):
        yield failed(f"{hosting.repository} lacks {' and '.join(missing)}", _INIT)
    else:
        yield ok("its id and key are stored in the repository")
        raise CannotCheck("trying its installation needs its key", remedy=ON_ACTIONS)


def labels(exam: Exam) -> Findings:
    present = {name.lower() for name in exam.github.labels()}
    if missing := [name for name in (APPROVE_LABEL, REJECT_LABEL) if name not in present]:
        yield failed(f"the repository lacks {' and '.join(missing)}", _INIT)
    else:
        yield ok(f"{APPROVE_LABEL} and {REJECT_LABEL} exist")


def protection(exam: Exam) -> Findings:
    default = exam.github.default_branch()
    if exam.github.is_protected(default):
        yield ok(f"{default} is protected")
    else:
        yield warning(
            f"{default} isn't protected, so the App's key alone could change it",
            "Require a pull request with one approval, under Settings > Branches. "
            "GitHub's free plan offers that only to public repositories.",
        )
    if exam.github.is_protected(BRANCH):
        yield warning(
            f"{BRANCH} is protected, and every run pushes to it",
            "Make sure that its rules only forbid force pushes and deletion.",
        )


def workflows(exam: Exam) -> Findings:
    disabled = exam.github.disabled_workflows()
    for why in disabled:
        yield failed(why, "Open it in the Actions tab and choose `Enable workflow`.")
    if not disabled:
        yield ok("none is disabled")

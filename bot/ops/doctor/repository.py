"""How the workspace's repository is set up on GitHub."""

from fnmatch import fnmatchcase

from bot.errors import CountersignError
from bot.forge.github.environment import ENVIRONMENT, MOVE_THE_KEY, Environment
from bot.forge.github.owner import Account, owner_token
from bot.forge.github.tokens import ID_VARIABLE, KEY_VARIABLE, Access
from bot.forge.protocol import APPROVE_LABEL, REJECT_LABEL
from bot.ops.doctor.exam import ON_ACTIONS, Exam
from bot.ops.doctor.findings import CannotCheck, Findings, failed, ok, warning
from bot.ops.init.workflows import lacks_environment
from bot.runs.cron import workflow_path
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
    elif missing := sorted({ID_VARIABLE, KEY_VARIABLE} - stored(exam)):
        yield failed(f"{hosting.repository} lacks {' and '.join(missing)}", _INIT)
    else:
        yield ok("its id and key are stored in the repository")
        yield from _who_reads_the_key(exam)
        raise CannotCheck("trying its installation needs its key", remedy=ON_ACTIONS)


def stored(exam: Exam) -> set[str]:
    """The names of the secrets and variables that the workflows get."""
    names, environment = exam.stored, _environment(exam)
    return names | environment.secret_names() if environment else names


def _environment(exam: Exam) -> Environment | None:
    """None where the plan has no environments. Only the owner's token can look into one."""
    environment = Environment(Account(owner_token() or ""), exam.github.repository)
    return environment if environment.is_available() else None


def _who_reads_the_key(exam: Exam) -> Findings:
    exposed = "its key is a repository secret, which a workflow on any branch can read"
    if not (environment := _environment(exam)):
        yield ok(f"{exposed}: GitHub's plan has no environment to keep it in")
        return
    default, allowed = exam.github.default_branch(), environment.branches()
    is_inside = KEY_VARIABLE in environment.secret_names()
    if allowed is not None and not any(fnmatchcase(default, pattern) for pattern in allowed):
        yield failed(f"the environment {ENVIRONMENT} refuses {default}, so no job starts", _INIT)
    elif KEY_VARIABLE in exam.stored:
        yield warning(exposed, _INIT if is_inside else MOVE_THE_KEY)
    elif allowed != [default]:
        yield warning(f"branches other than {default} can read its key in {ENVIRONMENT}", _INIT)
    else:
        yield ok(f"its key is in the environment {ENVIRONMENT}, which only {default} can use")
    binding = exam.workspace.binding
    for path in binding.glob(workflow_path("*")) if KEY_VARIABLE not in exam.stored else ():
        if lacks_environment(binding.document(path).text, path):
            remedy = f"Add `environment: {ENVIRONMENT}` to each of its jobs that has secrets."
            yield failed(f"{path} doesn't get the key", remedy)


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

"""The files that the owner writes."""

from bot.fixes.repos import FILE_NAME, read_list
from bot.ops.doctor.exam import Exam
from bot.ops.doctor.findings import Findings, alone, failed, ok, warning
from bot.ops.tasks import unread
from bot.rules.wording import count, suggestion
from bot.workspace.domain import Domain


def settings(exam: Exam) -> Findings:
    """They have been read already. What is left is what a schema can't know."""
    parts = ", ".join(sorted(exam.settings.parts))
    if parts:
        yield ok(f"parts: {parts}; time zone: {exam.settings.timezone}")
    else:
        yield warning("`parts` is empty, so nothing runs", "Name evolver, content or hunter there.")
    for name in sorted(set(exam.models.values())):
        exam.settings.model.require_price(name)


def strategies(exam: Exam) -> Findings:
    domains = exam.workspace.domains()
    if not domains and exam.settings.parts - {"hunter"}:
        yield warning("there is no domain", "Write domains/NAME/strategy.md.")
    for domain in domains:
        if exam.settings.parts - {"hunter"} or not domain.has_content:
            yield from alone(_strategy, exam, domain)


def tasks(exam: Exam) -> Findings:
    if any(exam.workspace.root.glob("todo/locked/*")):
        problems = unread(exam.workspace)
        yield from (warning(problem, "Correct it in todo/locked/.") for problem in problems)
        if not problems:
            yield ok("every locked task can be read")


def repos(exam: Exam) -> Findings:
    listed = read_list(exam.workspace.binding)
    for repo in listed:
        if repo.problem:
            yield failed(repo.problem, f"Mend or remove line {repo.line} of {FILE_NAME}.")
    if exam.repos:
        yield ok(f"{len(exam.repos)} to hunt")
    elif not listed:
        yield warning("there is nothing to hunt", f"Add a line `URL BRANCH MODE` to {FILE_NAME}.")

    names, known = [repo.name for repo in exam.repos], [n for repo in listed for n in repo.names]
    for setting, name in exam.settings.hunt.unmatched(known):
        remedy = suggestion(name, names) if names else "List it, or remove the setting."
        yield warning(f"{name} in {setting} matches no line of {FILE_NAME}", remedy)


def _strategy(exam: Exam, domain: Domain) -> Findings:
    strategy = domain.strategy(exam.workspace.binding)
    yield ok(f"{domain.name} has {count(len(strategy.rules), 'rule')}")
    for line in strategy.unmarked:
        message = f"{strategy.source}:{line} reads like a rule, but isn't marked as one"
        yield warning(message, "Open the block with ```rule.")

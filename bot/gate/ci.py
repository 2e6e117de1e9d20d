"""Finds out whether a repository's own CI has really run on a commit, and passed."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bot.errors import InputError
from bot.forge.protocol import WORKFLOW_PREFIX, Check, Forge, Pull
from bot.git import Git
from bot.languages import any_of
from bot.text.yaml import load_mapping

_FOLDER = ".github/workflows"
_EXTERNAL_CI_FILES = ".circleci .buildkite .travis.yml Jenkinsfile azure-pipelines.yml".split()
_TEST_NAME = re.compile(r"(?<![a-z])((py|unit|c)?test(s|ing)?|specs?|e2e)(?![a-z])", re.IGNORECASE)
_CI_NAME = re.compile(
    r"(?<![a-z])ci(?![a-z])|continuous-integration|circleci|travis|buildkite|jenkins", re.IGNORECASE
)
_TEST_RUNNERS = any_of(lambda each: each.runners, "c?tests? | rspec")
_RUNS_TESTS = re.compile(rf"(?<![\w.-])({_TEST_RUNNERS})(?![a-z.])", re.VERBOSE)
_LINTERS = any_of(lambda each: each.linters, "lint | format")
_LINTS = re.compile(_LINTERS, re.VERBOSE | re.IGNORECASE)
# Commands that mention tests without running any, as `pip install pytest` and `test -f x` do.
_ONLY_MENTIONS = re.compile(r"^\s*(#|(if\s+)?(test|echo|cd)\s)|\b(install|add|sync)\b")
# Services that report on a commit without running its tests.
_NOT_CI = re.compile(
    r"vercel|netlify|cloudflare|amplify|read ?the ?docs|preview|gitguardian|snyk|socket security"
    r"|codeql|coderabbit|sonar|codacy|codefactor|deepsource|semgrep|mergify|gitbook|mintlify"
    r"|pre-commit\.ci"
    r"|\b(deploy(ment)?s?|pages|render|cla|dco|wip|licen[cs]e|semantic|label(er|s)?|triage|review)\b",
    re.IGNORECASE,
)
_GLOB_AS_REGEX = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "?", "+": "+"}


@dataclass(frozen=True)
class Workflow:
    """A GitHub Actions workflow of the repository that watches a pull request, or runs tests."""

    path: str
    is_due: bool
    """Whether GitHub starts the workflow for the files that the pull request changes."""
    runs_tests: bool
    test_jobs: Sequence[str] = ()
    """The names of the jobs that run tests, in which `${{ }}` stands for any text."""
    other_jobs: Sequence[str] = ()
    is_watching: bool = True
    """False if the workflow runs only on other branches or events, or is disabled."""

    def is_test_job(self, check: Check) -> bool:
        """Whether a check is one of this workflow's test jobs.

        GitHub adds ` (…)` to the name of a job in a matrix, and ` / …` to that of a caller.
        """
        if check.workflow != self.path or check.name in self.other_jobs:
            return False
        literals = (re.split(r"\$\{\{.*?\}\}", name) for name in self.test_jobs)
        patterns = (".*".join(map(re.escape, parts)) for parts in literals)
        return any(re.fullmatch(f"{pattern}( [(/].*)?", check.name) for pattern in patterns)


@dataclass(frozen=True)
class Ci:
    """The checks on a commit, and the workflows that should have produced them."""

    checks: Sequence[Check] = ()
    workflows: Sequence[Workflow] = ()
    has_external: bool = False
    """Whether the repository holds the configuration of a CI service other than Actions."""

    def names_in(self, state: str) -> str:
        """Returns the names of the checks in a state, joined by commas."""
        return ", ".join(check.name for check in self.checks if check.state == state)

    def not_started(self) -> str:
        """Returns the workflows that are due on the commit but have no run, joined by commas."""
        started = {check.workflow for check in self.checks}
        return ", ".join(w.path for w in self.workflows if w.is_due and w.path not in started)

    def why_untested(self) -> str | None:
        """Says why the checks that passed don't show that CI ran, or returns None if they do."""
        own = {w.path for w in self.workflows if w.runs_tests and w.is_watching}
        own |= {c.workflow for c in self.checks if c.workflow and _suggests_tests(c.workflow)}
        if own:
            jobs = [check for check in self.checks if check.workflow in own]
            if any(job.state == "passed" for job in self._test_jobs_among(jobs)):
                return None
            return f"{', '.join(sorted(own))} ran no tests on this commit"
        if any(check.state == "passed" and self._may_be_ci(check) for check in self.checks):
            return None
        passed = self.names_in("passed")
        return f"only {passed} passed, which isn't CI" if passed else "no check has run"

    def _test_jobs_among(self, jobs: Sequence[Check]) -> Sequence[Check]:
        """Returns the jobs that run tests or, where none plainly does, the jobs that may."""
        tests = [
            job
            for job in jobs
            if _TEST_NAME.search(job.name) or any(w.is_test_job(job) for w in self.workflows)
        ]
        if tests or any(w.test_jobs and w.is_watching for w in self.workflows):
            return tests
        skips_linters = self._has_tests_elsewhere()
        return [job for job in jobs if not (skips_linters and _LINTS.search(job.name))]

    def _has_tests_elsewhere(self) -> bool:
        return self.has_external or any(w.runs_tests and not w.is_watching for w in self.workflows)

    def _may_be_ci(self, check: Check) -> bool:
        """Whether a check's name could be CI's, where no workflow plainly runs tests."""
        full_name = f"{check.workflow or ''} {check.name}"
        if _NOT_CI.search(full_name) and not _TEST_NAME.search(check.name):
            return False
        has_other_ci = self._has_tests_elsewhere() or (not check.workflow and bool(self.workflows))
        return _suggests_tests(check.name) or not has_other_ci


def read_ci(forge: Forge, pull: Pull, tip: str) -> Ci:
    """Reads the checks on a pull request's head, and the workflows that should have run on it."""
    checks = forge.checks(pull.head)
    if not pull.number:  # nothing runs workflows for a local branch
        return Ci(checks)
    has_external = not forge.git.read_tree(pull.head).keys().isdisjoint(_EXTERNAL_CI_FILES)
    ci = Ci(checks, _read_workflows(forge.git, pull, tip), has_external)
    if not ci.not_started():
        return ci
    disabled = forge.disabled_workflows()
    workflows = [
        replace(each, is_due=False, is_watching=False) if each.path in disabled else each
        for each in ci.workflows
    ]
    return replace(ci, workflows=[w for w in workflows if w.is_watching or w.runs_tests])


def parse_workflow(
    path: str, text: str, pull: Pull, changed: Sequence[str], activity: str = "opened"
) -> Workflow | None:
    """Reads a workflow file, and applies GitHub's `push` and `pull_request` filters to it.

    Returns None if the workflow has no bearing on CI. `activity` is `opened` for a pull request's
    first head, and `synchronize` for a later one.
    """
    try:
        document = load_mapping(text, path, as_text=True).data
    except InputError:  # GitHub reports an invalid file itself, as a run that failed to start
        return Workflow(path, is_due=False, runs_tests=_suggests_tests(path))
    on = document.get("on")
    events = on if isinstance(on, Mapping) else dict.fromkeys(_as_list(on))
    watching = [
        filters
        for event, branch in (("pull_request", pull.base), ("push", pull.branch))
        if event in events and _watches(filters := _as_mapping(events[event]), branch)
    ]
    jobs = {str(key): _as_mapping(job) for key, job in _as_mapping(document.get("jobs")).items()}
    runs_tests = _suggests_tests(path) or _has_tests(jobs)
    if not watching and (not runs_tests or "workflow_call" in events):
        return None
    is_due = any(
        activity in _activity_types(each) and _passes_filter(each, "paths", changed)
        for each in watching
    )
    names = {key: str(job.get("name") or key) for key, job in jobs.items()}
    tests = [name for key, name in names.items() if _is_test_job(f"{key} {name}", jobs[key])]
    others = [name for name in names.values() if name not in tests]
    return Workflow(path, is_due, runs_tests or bool(tests), tests, others, bool(watching))


def _read_workflows(git: Git, pull: Pull, tip: str) -> list[Workflow]:
    """Reads the workflows that both the head and the base have, since no others will run."""
    on_base = git.files(tip, _FOLDER, recursive=False)
    paths = [
        path
        for path in git.files(pull.head, _FOLDER, recursive=False)
        if path in on_base
        and path.endswith((".yml", ".yaml"))
        and not path.startswith(WORKFLOW_PREFIX)
    ]
    if not paths:
        return []
    names = git.run("diff", "--name-only", "--no-renames", "-z", f"{tip}...{pull.head}")
    changed = names.split("\0")[:-1]
    texts = {p: (git.read(pull.head, p) or b"").decode("utf-8-sig", "replace") for p in paths}
    activity = "opened" if _is_first_head(git, tip, pull.head) else "synchronize"
    found = (parse_workflow(path, text, pull, changed, activity) for path, text in texts.items())
    return [workflow for workflow in found if workflow]


def _is_first_head(git: Git, tip: str, head: str) -> bool:
    """Whether a pull request still has just the commit that it was opened with, unamended."""
    stamps = git.run("log", "--format=%ae %at%n%ce %ct", f"{tip}..{head}").splitlines()
    return len(stamps) == 2 and stamps[0] == stamps[1]


def _activity_types(filters: Mapping[str, Any]) -> set[str]:
    usual = {"opened", "synchronize"}
    return usual.intersection(_as_list(filters.get("types")) or usual)


def _watches(filters: Mapping[str, Any], branch: str) -> bool:
    kinds = {key.removesuffix("-ignore") for key in filters}
    if "tags" in kinds and "branches" not in kinds:
        return False
    return bool(_activity_types(filters)) and _passes_filter(filters, "branches", [branch])


def _passes_filter(filters: Mapping[str, Any], key: str, names: Iterable[str]) -> bool:
    if wanted := _as_list(filters.get(key)):
        return any(_matches(wanted, name) for name in names)
    return not all(_matches(_as_list(filters.get(f"{key}-ignore")), name) for name in names)


def _matches(patterns: Sequence[str], name: str) -> bool:
    """Whether GitHub's filter patterns select a name. The last match decides; `!` excludes."""
    for pattern in reversed(patterns):
        parts = re.findall(r"\*\*/?|\[[\w-]+\]|\\?.", pattern.removeprefix("!"))
        expression = "".join(
            _GLOB_AS_REGEX.get(part) or (part if len(part) > 2 else re.escape(part[-1]))
            for part in parts
        )
        try:
            if re.fullmatch(expression, name):
                return not pattern.startswith("!")
        except re.error:
            continue  # GitHub refuses such a file, and says so in a failed run
    return False


def _has_tests(jobs: Mapping[str, Mapping[str, Any]]) -> bool:
    """Whether any job may run tests. A doubt counts, so that no other check stands in for them."""
    return any(
        _suggests_tests(key) or any(map(_RUNS_TESTS.search, _commands(job)))
        for key, job in jobs.items()
    )


def _is_test_job(name: str, job: Mapping[str, Any]) -> bool:
    """Whether a job plainly runs tests. The word `tests` in a command is mostly a folder."""
    commands = (c for c in _commands(job) if not (_ONLY_MENTIONS.search(c) or _LINTS.search(c)))
    runs = (found[0] for command in commands for found in _RUNS_TESTS.finditer(command))
    return bool(_TEST_NAME.search(name)) or any(word != "tests" for word in runs)


def _commands(job: Mapping[str, Any]) -> list[str]:
    scripts = (str(_as_mapping(step).get("run", "")) for step in job.get("steps") or ())
    return re.split(r"[\n;&|]", "\n".join(scripts).replace("\\\n", " "))


def _suggests_tests(name: str) -> bool:
    return bool(_TEST_NAME.search(name) or _CI_NAME.search(name))


def _as_mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _as_list(value: object) -> list[str]:
    return [str(each) for each in (value if isinstance(value, list) else [value]) if each]

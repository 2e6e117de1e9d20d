"""Whether a repository's own CI has really run on a commit, and passed."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bot.errors import InputError
from bot.forge.protocol import WORKFLOW_PREFIX, Check, Forge, Pull
from bot.git import Git
from bot.text.yaml import load_mapping

_FOLDER = ".github/workflows"
_EXTERNAL = (".circleci", ".buildkite", ".travis.yml", "Jenkinsfile", "azure-pipelines.yml")
_TESTS = re.compile(r"(?<![a-z])((py|unit|c)?test(s|ing)?|specs?|e2e)(?![a-z])", re.IGNORECASE)
_CI = re.compile(
    r"(?<![a-z])ci(?![a-z])|continuous-integration|circleci|travis|buildkite|jenkins", re.IGNORECASE
)
_RUNS_TESTS = re.compile(
    r"(?<![\w.-])((py|unit|c|vi|nex)?tests?|tox|nox|jest|mocha|rspec|gotestsum)(?![a-z.])"
)
# Services that report on a commit without running its tests.
_NOT_CI = re.compile(
    r"vercel|netlify|cloudflare|amplify|read ?the ?docs|preview|gitguardian|snyk|socket security"
    r"|codeql|coderabbit|sonar|codacy|codefactor|deepsource|semgrep|mergify|gitbook|mintlify"
    r"|\b(deploy(ment)?s?|pages|render|cla|dco|wip|licen[cs]e|semantic|label(er|s)?|triage|review)\b",
    re.IGNORECASE,
)
_GLOB = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "?", "+": "+"}


@dataclass(frozen=True)
class Workflow:
    """One of the repository's own workflows that watches this pull request's branches."""

    path: str
    is_due: bool
    """Whether GitHub starts it for these changed files."""
    runs_tests: bool


@dataclass(frozen=True)
class Ci:
    checks: Sequence[Check] = ()
    workflows: Sequence[Workflow] = ()
    has_external: bool = False
    """Whether the repository holds the configuration of a CI service other than Actions."""

    def named(self, state: str) -> str:
        """The checks in this state, for a sentence."""
        return ", ".join(check.name for check in self.checks if check.state == state)

    def not_started(self) -> str:
        """The workflows that should have run on this commit and have no run, for a sentence."""
        started = {check.workflow for check in self.checks}
        return ", ".join(w.path for w in self.workflows if w.is_due and w.path not in started)

    def untested(self) -> str | None:
        """Says why the checks that passed don't show that CI ran. None if they do show it."""
        own = {workflow.path for workflow in self.workflows if workflow.runs_tests}
        own |= {c.workflow for c in self.checks if c.workflow and _names_tests(c.workflow)}
        if own:
            jobs = [check for check in self.checks if check.workflow in own]
            tests = [job for job in jobs if _TESTS.search(job.name)] or jobs
            if any(job.state == "passed" for job in tests):
                return None
            return f"{', '.join(sorted(own))} ran no tests on this commit"
        if any(check.state == "passed" and self._may_be_ci(check) for check in self.checks):
            return None
        passed = self.named("passed")
        return f"only {passed} passed, which isn't CI" if passed else "no check has run"

    def _may_be_ci(self, check: Check) -> bool:
        """Judges a check by its name, in a repository with no workflow that plainly runs tests."""
        if _NOT_CI.search(f"{check.workflow or ''} {check.name}") and not _TESTS.search(check.name):
            return False
        has_other_ci = self.has_external if check.workflow else bool(self.workflows)
        return _names_tests(check.name) or not has_other_ci


def read_ci(forge: Forge, pull: Pull, tip: str) -> Ci:
    """Reads the checks on the head, and the workflows that should have given some."""
    checks = forge.checks(pull.head)
    if not pull.number:  # nothing runs workflows for a local branch
        return Ci(checks)
    has_external = bool(forge.git.run("ls-tree", pull.head, "--", *_EXTERNAL))
    ci = Ci(checks, _workflows(forge.git, pull, tip), has_external)
    if not ci.not_started():
        return ci
    disabled = forge.disabled_workflows()
    return replace(ci, workflows=[each for each in ci.workflows if each.path not in disabled])


def parse_workflow(path: str, text: str, pull: Pull, changed: Sequence[str]) -> Workflow | None:
    """Applies GitHub's filters for `push` and `pull_request`. None if neither event applies."""
    try:
        document = load_mapping(text, path, as_text=True).data
    except InputError:  # GitHub reports an invalid file itself, as a run that failed to start
        return Workflow(path, is_due=False, runs_tests=_names_tests(path))
    on = document.get("on")
    events = on if isinstance(on, Mapping) else dict.fromkeys(_listed(on))
    watching = [
        filters
        for event, branch in (("pull_request", pull.base), ("push", pull.branch))
        if event in events and _watches(filters := _mapping(events[event]), branch)
    ]
    if not watching:
        return None
    is_due = any(_passes(filters, "paths", changed) for filters in watching)
    return Workflow(path, is_due, _names_tests(path) or _has_tests(_mapping(document.get("jobs"))))


def _workflows(git: Git, pull: Pull, tip: str) -> list[Workflow]:
    """A workflow that the base has gained since never ran on the head, and one it lost won't."""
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
    found = (parse_workflow(path, text, pull, changed) for path, text in texts.items())
    return [workflow for workflow in found if workflow]


def _watches(filters: Mapping[str, Any], branch: str) -> bool:
    kinds = {key.removesuffix("-ignore") for key in filters}
    if "tags" in kinds and "branches" not in kinds:
        return False
    return "opened" in _listed(filters.get("types") or "opened") and _passes(
        filters, "branches", [branch]
    )


def _passes(filters: Mapping[str, Any], key: str, names: Iterable[str]) -> bool:
    if wanted := _listed(filters.get(key)):
        return any(_matches(wanted, name) for name in names)
    return not all(_matches(_listed(filters.get(f"{key}-ignore")), name) for name in names)


def _matches(patterns: Sequence[str], name: str) -> bool:
    """The last pattern that matches decides, and one that starts with `!` excludes."""
    for pattern in reversed(patterns):
        parts = re.findall(r"\*\*/?|\[[\w-]+\]|\\?.", pattern.removeprefix("!"))
        expression = "".join(
            _GLOB.get(part) or (part if len(part) > 2 else re.escape(part[-1])) for part in parts
        )
        try:
            if re.fullmatch(expression, name):
                return not pattern.startswith("!")
        except re.error:
            continue  # GitHub refuses such a file, and says so in a failed run
    return False


def _has_tests(jobs: Mapping[str, Any]) -> bool:
    for name, job in jobs.items():
        steps = _mapping(job).get("steps")
        commands = (str(_mapping(step).get("run", "")) for step in steps or ())
        if _names_tests(name) or any(map(_RUNS_TESTS.search, commands)):
            return True
    return False


def _names_tests(name: str) -> bool:
    return bool(_TESTS.search(name) or _CI.search(name))


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _listed(value: object) -> list[str]:
    return [str(each) for each in (value if isinstance(value, list) else [value]) if each]

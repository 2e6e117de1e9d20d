"""Tells a test that is red from one that fails only because of the sandbox or its set-up."""

import re
from typing import Literal, NamedTuple

from bot.hunter.proof import runner_output
from bot.hunter.proof.judge import Run
from bot.languages import LANGUAGES
from bot.languages.project import Folder

Lack = Literal["runner", "package", "variable", "service", "network", "program", "time"]

_SERVER_PORT = r"\b(5432|6379|3306|27017|5672|9200|11211)\b"
# These are the words of the system and of common libraries, whatever the language.
_SIGNS: dict[Lack, str] = {
    "network": r"""
        Temporary\ failure\ in\ name\ resolution | Name\ or\ service\ not\ known | gaierror
        | [Nn]etwork\ is\ unreachable | \b(ENOTFOUND|EAI_AGAIN|ENETUNREACH|ENOTCACHED)\b
        | Could\ not\ resolve\ host | dial\ tcp:\ lookup | dns\ error | NameResolutionError
        | TypeError:\ fetch\ failed | [Nn]etwork\ connectivity\ is\ disabled""",
    "service": rf"""
        (Connection\ refused|ECONNREFUSED|Connect\ call\ failed|connect\w*\ to).*{_SERVER_PORT}
        | {_SERVER_PORT}.*[Cc]onnection\ refused | connection\ to\ server\ (at|on)
        | could\ not\ translate\ host\ name | Can't\ connect\ to\ .*MySQL | Can't\ reach\ database
        | ServerSelection\w*Error | buffering\ timed\ out | [Dd]ocker\ daemon | DockerException
        | working\ container\ runtime | extension\ "\w+"\ is\ not\ available""",
    "program": r"""
        FileNotFoundError:\ .*directory:\ '(?P<name>[\w+-]+)' | spawn(Sync)?\ \S+\ ENOENT
        | :\ (command\ )?not\ found$ | executable\ file\ not\ found | Executable\ doesn't\ exist
        | Could\ not\ find\ (Chrom|.*[Bb]rowser) | WebDriverException | NoSuchDriver
        | no\ display\ name | unsupported\ locale\ setting | Read-only\ file\ system | \bEROFS\b""",
    "variable": r"""
        ImproperlyConfigured | UndefinedValueError | validation\ errors?\ for\ \w*(Settings|Config)
        | (?i:environment\ variable.{0,60}\b(not\ (set|found|defined)|missing|required|must\ be))
        | (?i:(missing|invalid|required)\b.{0,40}\benvironment\ variable)
        | ENOENT.*\.env' | KeyError:\ '(?P<name>[A-Z][A-Z\d_]+)'""",
}
_PATTERNS = [(lack, re.compile(text, re.VERBOSE | re.MULTILINE)) for lack, text in _SIGNS.items()]
_PATTERNS += [
    ("package", re.compile(each.missing_package, re.VERBOSE))
    for each in LANGUAGES
    if each.missing_package
]
_BUILT = re.compile(r"(^|[./])(_?version|dist|build|lib|out|cjs|esm|generated|_\w+)($|[./])")
# A failed assertion quotes what the test expected, which may be any of the words above.
_ASSERTION = re.compile(r"\s*(AssertionError|assert |Failed: DID NOT|Error: expect\()")
_MOST_UNRUNNABLE = 0.05


class Cause(NamedTuple):
    """What the sandbox lacks, and the line of output that shows it."""

    lack: Lack
    line: str
    name: str = ""
    """The package or the variable that is missing, if the output names it."""


class Diagnosis(NamedTuple):
    """What a run says about the sandbox. With no `cause`, the run's result can be believed."""

    cause: Cause | None = None
    unrunnable: tuple[str, ...] = ()
    """A few tests that need the internet or a program, in a suite whose other tests could run."""


def diagnose(run: Run, folder: Folder, *, may_skip: bool = True) -> Diagnosis:
    """Decides whether a run failed because of the sandbox, and not because of the code.

    With `may_skip`, a few tests that can't run don't spoil the rest.
    """
    checks = run.checks
    if checks.timed_out:
        return Diagnosis(Cause("time", "the time ran out"))
    if why := runner_output.why_not_started(run.log, run.status, ran_tests=bool(checks.tests)):
        return Diagnosis(_cause_in(run.log, run.log, folder) or Cause("runner", why))
    if checks.passed or checks.no_tests:
        return Diagnosis()
    if not checks.failing:
        return Diagnosis(_cause_in(run.log, run.log, folder))
    causes = {}
    for name in checks.failing:
        message = run.messages.get(name, "")
        is_terse = checks.tests[name] == "error" or not message
        if cause := _cause_in(f"{message}\n{run.log}" if is_terse else message, run.log, folder):
            causes[name] = cause
    for name, cause in causes.items():
        if cause.lack not in ("network", "program") or checks.tests[name] == "error":
            return Diagnosis(cause)
    others = len(checks.failing) - len(causes)
    # Tests that need the network often fail in other words too, as when they check an exit status.
    if len(causes) > may_skip * _MOST_UNRUNNABLE * len(checks.tests) or 0 < others < len(causes):
        return Diagnosis(next(iter(causes.values())))
    return Diagnosis(None, tuple(causes))


def _cause_in(text: str, log: str, folder: Folder) -> Cause | None:
    lines = [line for line in text.splitlines() if len(line) < 2000 and not _ASSERTION.match(line)]
    for lack, pattern in _PATTERNS:
        for line in lines:
            found = pattern.search(line)
            name = next(filter(None, found.groupdict().values()), "") if found else ""
            if found and not (name and _is_the_codes_fault(lack, name, log, folder)):
                return Cause(lack, line.removeprefix("E ").strip()[:300], name)
    return None


def _is_the_codes_fault(lack: Lack, name: str, log: str, folder: Folder) -> bool:
    """Whether something that a failure calls missing is missing on any machine."""
    if lack == "variable":
        return not re.search(rf"""environ\[["']{name}|<frozen os>|/os\.py""", log)
    if lack == "program":
        return not re.search(r"subprocess|_execute_child", log)
    if name.startswith((".", "/")):
        return not _BUILT.search(name.removeprefix("/sandbox/"))
    top, _, inner = name.partition(".")
    is_own = any(f"/{top}/" in f"/{path}" for path in folder.files)
    return bool(inner) and is_own and not _BUILT.search(inner)

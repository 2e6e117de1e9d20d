"""One run of the verify command, with every runner that it may start told to report."""

import re
import shlex
from importlib.resources import files

from bot.errors import ServiceError
from bot.fixes.proof_result import Checks
from bot.hunter.languages.reports import read_cases
from bot.hunter.proof import runner_errors
from bot.hunter.proof.judge import Run
from bot.hunter.sandbox.checkout import Checkout
from bot.hunter.sandbox.environment import REPORTS
from bot.text.secrets import redact

_KEPT_CHARACTERS = 6000
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_HOOKS = f"{REPORTS}/hooks"

# Everything goes through the environment, so that it reaches a runner behind make or npm.
_SCRIPT = """\
mkdir -p {hooks}
{write_hooks}
pwd -P > {reports}/root
export COUNTERSIGN_REPORTS={reports}
export PYTEST_ADDOPTS="${{PYTEST_ADDOPTS:-}} --junitxml={reports}/pytest.xml"
PYTEST_ADDOPTS="$PYTEST_ADDOPTS --continue-on-collection-errors --maxfail=0"
export PYTHONPATH="{hooks}${{PYTHONPATH:+:$PYTHONPATH}}"
export GOFLAGS="${{GOFLAGS:-}} -v -count=1"
export NODE_OPTIONS="${{NODE_OPTIONS:-}} --require={hooks}/runners.cjs"
if node --test-reporter=tap --version >/dev/null 2>&1; then
  NODE_OPTIONS="$NODE_OPTIONS --test-reporter={hooks}/reporter.mjs {to_stdout}"
  # Node wants as many destinations as reporters, the repository's own included.
  case $(printf %s {command}; cat package.json Makefile 2>/dev/null) in
    *--test-reporter-destination*) ;;
    *--test-reporter*) NODE_OPTIONS="$NODE_OPTIONS {to_stdout}" ;;
    *) NODE_OPTIONS="$NODE_OPTIONS --test-reporter=spec {to_stdout}" ;;
  esac
fi
(eval {command}) > {reports}/log 2>&1
status=$?
ls -tr {reports} > {reports}/index
exit $status
"""


def verify(tree: Checkout, command: str, seconds: float) -> tuple[Run, int]:
    """What the run showed, and its exit status."""
    done = tree.run(_script(command), seconds)
    # A service is the repository's own code, so a patch may be why that didn't start.
    if done.code and not (done.timed_out or tree.settings.service or _text(tree, "root")):
        raise ServiceError(
            f"the sandbox didn't get as far as `{command}` ({redact(done.output).strip()[-300:]})",
            remedy="Check the machine's free space and memory, then run again.",
            reason="tests-cannot-start",
        )
    log = _COLOUR.sub("", _text(tree, "log") or done.output)
    reports = {
        name: tree.read_report(name) or b""
        for name in _text(tree, "index").splitlines()
        if name.endswith((".xml", ".json", ".jsonl"))
    }
    cases = read_cases(reports, log, root=_text(tree, "root").strip())
    red = {name: case.message for name, case in cases.items() if case.state in ("failed", "error")}
    passed = done.code == 0 and not done.timed_out and not red
    if cases:
        no_tests = passed and all(case.state == "skipped" for case in cases.values())
    else:
        no_tests = runner_errors.found_no_tests(log) or (
            passed and runner_errors.counted_no_tests(log)
        )
    checks = Checks(
        command=command,
        passed=passed,
        tests={name: case.state for name, case in cases.items()},
        output=redact(log)[-_KEPT_CHARACTERS:],
        timed_out=done.timed_out,
        no_tests=no_tests,
    )
    return Run(checks, red, log), done.code


def _text(tree: Checkout, name: str) -> str:
    return (tree.read_report(name) or b"").decode(errors="replace")


def _script(command: str) -> str:
    hooks = {
        hook.name.removesuffix(".txt"): hook.read_text(encoding="utf-8")
        for hook in (files("bot.hunter.proof") / "hooks").iterdir()
    }
    return _SCRIPT.format(
        command=shlex.quote(_talkative(command)),
        reports=REPORTS,
        hooks=_HOOKS,
        to_stdout="--test-reporter-destination=stdout",
        write_hooks="\n".join(
            f"printf %s {shlex.quote(text)} > {_HOOKS}/{name}" for name, text in hooks.items()
        ),
    )


def _talkative(command: str) -> str:
    """What the environment can't arrange: Cargo's options, and a PYTHONPATH set in the command."""
    command = re.sub(r"\bPYTHONPATH=", f"PYTHONPATH={_HOOKS}:", command)
    return re.sub(r"\bcargo test\b([^;&|\n]*)", _cargo_test, command)


def _cargo_test(found: re.Match[str]) -> str:
    options = re.sub(r"\s(-q|--quiet|--no-fail-fast)(?!\S)", "", found[1])
    return f"cargo test --no-fail-fast{options}"

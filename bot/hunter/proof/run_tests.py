"""Runs the verify command once, with every runner that it may start told to report each test."""

import re
import shlex
from collections.abc import Collection
from importlib.resources import files

from bot.errors import ServiceError
from bot.fixes.proof_result import Checks
from bot.hunter.proof import runner_output
from bot.hunter.proof.judge import Run
from bot.hunter.sandbox.checkout import Checkout
from bot.languages import LANGUAGES
from bot.languages.language import HOOKS, REPORTS
from bot.text.secrets import redact

KEPT_CHARACTERS = 6000
_MOST_SELECTED = 200
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ADD = r"""add() {
  eval "export $1=\"\${$1:-}\$2\" COUNTERSIGN_ADDED_$1=\"\${COUNTERSIGN_ADDED_$1:-}\$2\""
}"""
_SCRIPT = f"""\
rm -f {REPORTS}/*.xml {REPORTS}/*.json {REPORTS}/*.jsonl
mkdir -p {HOOKS}
{{hooks}}
chmod +x {HOOKS}/*.sh
pwd -P > {REPORTS}/root
export COUNTERSIGN_REPORTS={REPORTS}
verify_command={{command}}
{{prepare}}
(eval "$verify_command") > {REPORTS}/log 2>&1
status=$?
ls -tr {REPORTS} > {REPORTS}/index
exit $status
"""


def run_tests(checkout: Checkout, command: str, seconds: float, only: Collection[str] = ()) -> Run:
    """Runs `command` in the checkout, and returns the tests' results.

    `only` names tests or files. The hooks then leave out as many other tests as they can.
    """

    def read(name: str) -> str:
        return (checkout.read_report(name) or b"").decode(errors="replace")

    done = checkout.run(_script(command, only), seconds)
    # A service is the repository's own code, so a patch may be why the service didn't start.
    if done.code and not (done.timed_out or checkout.settings.service or read("root")):
        raise ServiceError(
            f"the sandbox didn't get as far as `{command}` ({redact(done.output).strip()[-300:]})",
            remedy="Check the machine's free space and memory, then run again.",
            reason="tests-cannot-start",
        )
    log = _COLOUR.sub("", read("log") or done.output)
    reports = {
        name: checkout.read_report(name) or b""
        for name in read("index").splitlines()
        if name.endswith(runner_output.REPORT_SUFFIXES)
    }
    cases = runner_output.read_cases(reports, log, root=read("root").strip())
    red = {name: case.message for name, case in cases.items() if case.state in ("failed", "error")}
    passed = done.code == 0 and not done.timed_out and not red
    if cases:
        no_tests = passed and all(case.state == "skipped" for case in cases.values())
    else:
        no_tests = runner_output.has_no_tests(log, passed=passed)
    checks = Checks(
        command=command,
        passed=passed,
        tests={name: case.state for name, case in cases.items()},
        output=redact(log)[-KEPT_CHARACTERS:],
        timed_out=done.timed_out,
        no_tests=no_tests,
    )
    return Run(checks, red, log, done.code)


def _script(command: str, only: Collection[str]) -> str:
    """Returns the shell script that installs every language's hooks and then runs `command`."""
    for language in LANGUAGES:
        command = language.adapt_verify(command)
    # A name may start with its project's folder, and end with parameters that vary between runs.
    names = sorted({re.sub(r"^[^:]*: |(?s:\[.*)| #\d+$", "", name) for name in only})
    selection = "\n".join(names) if len(names) <= _MOST_SELECTED else ""
    hooks = [f"printf %s {shlex.quote(selection)} > {HOOKS}/only"]
    for hook in (files("bot.languages") / "hooks").iterdir():
        text, name = hook.read_text(encoding="utf-8"), hook.name.removesuffix(".txt")
        hooks.append(f"printf %s {shlex.quote(text)} > {HOOKS}/{name}")
    prepare = "\n".join([_ADD, *(language.prepare_run for language in LANGUAGES)])
    return _SCRIPT.format(command=shlex.quote(command), hooks="\n".join(hooks), prepare=prepare)

"""Makes the runs that prove or refuse a patch."""

import shlex
import time
from collections.abc import Sequence
from functools import partial

from bot.errors import InputError, Refused
from bot.fixes.proof_result import Checks, Objection, Proof, explain
from bot.hunter.proof.judge import Proven, Run, Stage, Verdict, judge
from bot.hunter.proof.objections import TASK_FILES, find_objection
from bot.hunter.proof.split_patch import Edit, SplitPatch, split_patch
from bot.hunter.proof.suites import run_suites
from bot.hunter.sandbox.checkout import Checkout, PreparedRepo
from bot.languages.language import REPORTS
from bot.text.diffs import parse_patch


def prove(repo: PreparedRepo, base: Checks, patch: bytes, seconds: float) -> Proof:
    """Proves `patch` against the results of the base, or says why not, within `seconds` in all."""
    started = time.monotonic()
    runner = _ProofRunner(repo, base, patch, deadline=started + seconds)
    try:
        verdict = runner.verdict()
    except TimeoutError:
        verdict = Objection("timed-out")
    return _build_proof(verdict, base, runner.runs, time.monotonic() - started)


class _ProofRunner:
    """Makes the runs that the judge asks for, each in a fresh checkout, under one deadline."""

    def __init__(self, repo: PreparedRepo, base: Checks, patch: bytes, deadline: float) -> None:
        self.repo, self.base, self.patch, self.deadline = repo, base, patch, deadline
        self.runs: dict[Stage, Run] = {}

    def verdict(self) -> Verdict:
        try:
            changes = parse_patch(self.patch)
        except InputError:
            return Objection("bad-patch")
        if not changes:
            return Objection("empty-patch")
        if links := tuple(change.path for change in changes if change.is_link):
            return Objection("links-changed", links)

        paths = [change.path for change in changes]
        with self.repo.checkout() as checkout:
            old = self._read_files(checkout, [*paths, *TASK_FILES])
            try:
                checkout.apply(self.patch)
            except Refused:
                return Objection("bad-patch")
            new = self._read_files(checkout, paths)
            halves = split_patch([Edit(path, old.get(path), new.get(path)) for path in paths])
            task_files = {name: old[name] for name in TASK_FILES if name in old}
            # Run even a patch that is refused: its reader wants to know whether the tests pass.
            in_use = partial(self._old_tests_use, checkout)
            objection = find_objection(halves, self.base.command, task_files, in_use)
            self.runs[Stage.WHOLE] = run_suites(checkout, self._seconds_left())
        if objection:
            return objection

        while isinstance(step := judge(self.base, halves, self.runs), Stage):
            with self.repo.checkout() as checkout:
                try:
                    self._apply_half(checkout, halves, step, old)
                except Refused:
                    return Objection("bad-patch")
                self.runs[step] = run_suites(checkout, self._seconds_left())
        return step

    def _seconds_left(self) -> float:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def _old_tests_use(self, checkout: Checkout, fixture: str) -> bool:
        """Whether a test file on the base has the name of `fixture` in a list or in quotes."""
        pattern = shlex.quote(f"""(^|[(,"']) *{fixture} *([,):"']|$)""")
        search = f"git grep -qE {pattern} HEAD -- '*test*.py'"
        return checkout.run(search, self._seconds_left(), with_service=False).code != 1

    def _read_files(self, checkout: Checkout, paths: Sequence[str]) -> dict[str, str]:
        """Reads those of `paths` that exist, from the sandbox, where no link leads to the host."""
        script = f"""rm -f {REPORTS}/file-*; n=0
            for path in {shlex.join(paths)}; do
              [ -f "$path" ] && cat -- "$path" > {REPORTS}/file-$n; n=$((n + 1))
            done"""
        if checkout.run(script, self._seconds_left()).timed_out:
            raise TimeoutError
        return {
            path: copy.decode(errors="surrogateescape")
            for n, path in enumerate(paths)
            if (copy := checkout.read_report(f"file-{n}")) is not None
        }

    def _apply_half(
        self, checkout: Checkout, halves: SplitPatch, stage: Stage, old: dict[str, str]
    ) -> None:
        """Applies only the fix or only the tests, as `stage` asks. `old` holds the base's files."""
        tests, fix = ({edit.path: edit for edit in half} for half in (halves.tests, halves.fix))
        split_files = tests.keys() & fix.keys()
        if whole_files := (fix if stage is Stage.FIX else tests).keys() - split_files:
            checkout.apply(self.patch, only=sorted(whole_files))
        for path in split_files:
            code, inline = fix[path], tests[path]
            parts = (code.new, inline.old) if stage is Stage.FIX else (code.old, inline.new)
            checkout.apply(Edit(path, old[path], "\n".join(filter(None, parts))).as_patch())


def _build_proof(verdict: Verdict, base: Checks, runs: dict[Stage, Run], seconds: float) -> Proof:
    reason, about = ("proven", ()) if isinstance(verdict, Proven) else verdict
    turned = verdict if isinstance(verdict, Proven) else Proven()
    before = runs[Stage.TESTS].checks if Stage.TESTS in runs else base
    after = runs[Stage.WHOLE].checks if Stage.WHOLE in runs else None
    still_red = set(after.failing if after and not after.timed_out else base.failing)
    return Proof(
        proven=isinstance(verdict, Proven),
        reason=reason,
        explanation=explain(reason, about),
        tests_pass=bool(after and after.passed and not after.no_tests),
        no_tests=(after or base).no_tests,
        turned_green=turned.turned_green,
        known_tests=turned.known,
        already_failing=tuple(name for name in base.failing if name in still_red),
        output_before=before.output,
        output_after=after.output if after else "",
        seconds=seconds,
    )

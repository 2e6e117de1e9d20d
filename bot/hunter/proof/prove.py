"""Makes the runs that the judge asks for, each in a fresh checkout, under one time limit."""

import shlex
import time
from collections.abc import Sequence

from bot.errors import InputError, Refused, ServiceError
from bot.fixes.proof_result import Checks, Objection, Proof, explain
from bot.hunter.proof import runner_errors
from bot.hunter.proof.edit import Edit
from bot.hunter.proof.judge import Proven, Run, Stage, Verdict, judge
from bot.hunter.proof.run_tests import verify
from bot.hunter.proof.runner_changes import LAUNCHERS
from bot.hunter.proof.split_patch import SplitPatch, inspect, split_patch
from bot.hunter.sandbox.checkout import Checkout, PreparedRepo
from bot.hunter.sandbox.environment import REPORTS
from bot.text.diffs import parse_patch
from bot.text.secrets import redact


def prove(bench: PreparedRepo, base: Checks, patch: bytes, seconds: float) -> Proof:
    started = time.monotonic()
    trial = _Trial(bench, base, patch, deadline=started + seconds)
    try:
        verdict = trial.verdict()
    except TimeoutError:
        verdict = Objection("timed-out")
    return _proof(verdict, base, trial.runs, time.monotonic() - started)


class _Trial:
    def __init__(self, bench: PreparedRepo, base: Checks, patch: bytes, deadline: float) -> None:
        self.bench, self.base, self.patch, self.deadline = bench, base, patch, deadline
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
        with self.bench.checkout() as tree:
            old = self._read(tree, [*paths, *LAUNCHERS])
            try:
                tree.apply(self.patch)
            except Refused:
                return Objection("bad-patch")
            new = self._read(tree, paths)
            anatomy = split_patch([Edit(path, old.get(path), new.get(path)) for path in paths])
            launchers = {name: old[name] for name in LAUNCHERS if name in old}
            # Run even a patch that is refused: its reader wants to know whether the tests pass.
            objection = inspect(anatomy, self.base.command, launchers)
            self._run(Stage.WHOLE, tree)
        if objection:
            return objection

        while isinstance(step := judge(self.base, anatomy, self.runs), Stage):
            with self.bench.checkout() as tree:
                try:
                    self._apply_half(tree, anatomy, step, old)
                except Refused:
                    return Objection("bad-patch")
                self._run(step, tree)
        return step

    def _run(self, stage: Stage, tree: Checkout) -> None:
        self.runs[stage], _ = verify(tree, self.base.command, self._seconds_left())

    def _seconds_left(self) -> float:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def _read(self, tree: Checkout, paths: Sequence[str]) -> dict[str, str]:
        """Copied out from inside the sandbox, where a link can lead to nothing of ours."""
        script = f"""rm -f {REPORTS}/file-*; n=0
            for path in {shlex.join(paths)}; do
              [ -f "$path" ] && cat -- "$path" > {REPORTS}/file-$n; n=$((n + 1))
            done"""
        if tree.run(script, self._seconds_left()).timed_out:
            raise TimeoutError
        copies = {path: tree.read_report(f"file-{n}") for n, path in enumerate(paths)}
        return {
            path: copy.decode(errors="surrogateescape")
            for path, copy in copies.items()
            if copy is not None
        }

    def _apply_half(
        self, tree: Checkout, anatomy: SplitPatch, stage: Stage, old: dict[str, str]
    ) -> None:
        tests, fix = ({edit.path: edit for edit in half} for half in (anatomy.tests, anatomy.fix))
        shared = tests.keys() & fix.keys()
        if own := (fix if stage is Stage.FIX else tests).keys() - shared:
            tree.apply(self.patch, only=sorted(own))
        for path in shared:
            code, inline = fix[path], tests[path]
            parts = (code.new, inline.old) if stage is Stage.FIX else (code.old, inline.new)
            tree.apply(Edit(path, old[path], "\n".join(filter(None, parts))).as_patch())


def _proof(verdict: Verdict, base: Checks, runs: dict[Stage, Run], seconds: float) -> Proof:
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


# JOINED: How the tests stand before anything is changed.


def run_baseline(bench: PreparedRepo, seconds: float) -> Checks:
    """Red tests are a result. A runner that can't start is an error."""
    command = bench.commands.verify
    with bench.checkout() as tree:
        run, code = verify(tree, command, seconds)
    if run.checks.timed_out:
        raise ServiceError(
            f"`{command}` didn't finish in {seconds:g} seconds",
            remedy="Raise `proof_minutes` for this repository, or set a narrower `verify`.",
            reason="tests-cannot-start",
        )
    if why := runner_errors.why_not_started(run.log, code, ran_tests=bool(run.checks.tests)):
        raise ServiceError(
            f"`{command}` can't start the tests ({redact(why)[:300]})",
            remedy="Set `setup` and `verify` for this repository in countersign.toml.",
            reason="tests-cannot-start",
        )
    # Some runners exit with an error when there is nothing to run, which is no fault to hunt.
    if run.checks.no_tests and not run.checks.tests:
        return run.checks.model_copy(update={"passed": True})
    return run.checks

"""Makes the runs that prove or refuse a patch."""

import shlex
import time
from functools import partial

from bot.errors import InputError, Refused
from bot.fixes.proof_result import Checks, Doubt, Objection, Proof, explain
from bot.hunter.doubts.evidence import Experiments
from bot.hunter.doubts.search import find_doubts
from bot.hunter.proof.judge import Proven, Run, Stage, Verdict, judge
from bot.hunter.proof.luck import rule_out_luck
from bot.hunter.proof.objections import TASK_FILES, find_objection
from bot.hunter.proof.patch_runner import PatchRunner
from bot.hunter.proof.split_patch import Edit, split_patch
from bot.hunter.sandbox.checkout import Checkout, PreparedRepo
from bot.text.diffs import parse_patch

_LEAST_PATIENCE = 10


def prove(repo: PreparedRepo, base: Checks, patch: bytes, seconds: float) -> Proof:
    """Proves `patch` against the results of the base, or says why not, within `seconds` in all."""
    with repo.checkout() as checkout:
        return prove_in(checkout, base, patch, seconds)


def prove_in(checkout: Checkout, base: Checks, patch: bytes, seconds: float) -> Proof:
    """Proves `patch`, and looks for doubts, in a fresh checkout that it leaves changed."""
    started = time.monotonic()
    runner = PatchRunner(checkout, patch, deadline=started + seconds)
    runs: dict[Stage, Run] = {}
    doubts: tuple[Doubt, ...] = ()
    try:
        verdict = _judge(runner, base, runs)
        patience = max(time.monotonic() - started, _LEAST_PATIENCE)
        if isinstance(verdict, Proven):
            verdict, only = rule_out_luck(runner, verdict, runs[Stage.WHOLE])
    except TimeoutError:
        verdict = Objection("timed-out")
    except Refused:
        verdict = Objection("bad-patch")
    if isinstance(verdict, Proven):
        whole, before = runs[Stage.WHOLE], runs.get(Stage.TESTS, Run(base))
        experiments = Experiments(runner, verdict.turned_green, only, whole, before, patience)
        doubts = find_doubts(verdict, experiments)
    proof = _build_proof(verdict, base, runs, time.monotonic() - started)
    return proof.model_copy(update={"doubts": doubts})


def _judge(runner: PatchRunner, base: Checks, runs: dict[Stage, Run]) -> Verdict:
    """Reads the patch, then makes the runs that the judge asks for, and adds them to `runs`."""
    try:
        changes = parse_patch(runner.patch)
    except InputError:
        return Objection("bad-patch")
    if not changes:
        return Objection("empty-patch")
    if links := tuple(change.path for change in changes if change.is_link):
        return Objection("links-changed", links)

    paths = [change.path for change in changes]
    old = runner.read_files([*paths, *TASK_FILES])
    runner.checkout.apply(runner.patch)
    new = runner.read_files(paths)
    runner.edits = {path: Edit(path, old.get(path), new.get(path)) for path in paths}
    runner.halves = halves = split_patch(list(runner.edits.values()))
    task_files = {name: old[name] for name in TASK_FILES if name in old}
    objection = find_objection(halves, base.command, task_files, partial(_old_tests_use, runner))
    # Run even a patch that is refused: its reader wants to know whether the tests pass.
    runs[Stage.WHOLE] = runner.run()
    if objection:
        return objection

    while isinstance(step := judge(base, halves, runs), Stage):
        runner.start_afresh(step)
        runs[step] = runner.run()
    return step


def _old_tests_use(runner: PatchRunner, fixture: str) -> bool:
    """Whether a test file on the base has the name of `fixture` in a list or in quotes."""
    pattern = shlex.quote(f"""(^|[(,"']) *{fixture} *([,):"']|$)""")
    search = f"git grep -qE {pattern} HEAD -- '*test*.py'"
    return runner.checkout.run(search, runner.seconds_left(), with_service=False).code != 1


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

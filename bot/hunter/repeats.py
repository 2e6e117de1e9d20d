"""Finds, by running tests, the earlier fix that mends the same bug as a new one."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from bot.errors import Refused
from bot.fixes.commits import that_apply
from bot.fixes.proof_result import Doubt, Proof
from bot.git import Git
from bot.hunter.messages import CandidateFix, EarlierFix
from bot.hunter.proof.suites import run_suites
from bot.hunter.sandbox.checkout import PreparedRepo
from bot.languages import is_test
from bot.text.diffs import keep_files, with_paths

_NOT_COMPARED = Doubt(
    kind="not-compared",
    message="Time ran out before it was known whether this repeats an earlier fix.",
)


def not_on_the_branch(
    git: Git, commit: str, earlier: Sequence[EarlierFix], moved: Mapping[str, str]
) -> list[EarlierFix]:
    """Returns the earlier fixes that could be applied to `commit`, without their tests.

    Each patch follows its files to where they have `moved`. A merged fix among them was undone.
    """
    patches = {
        fix.id: with_paths(keep_files(fix.patch, lambda each: not is_test(each.path)), moved)
        for fix in earlier
    }
    usable = that_apply(git, commit, patches) if patches else []
    return [
        fix.model_copy(update={"patch": patches[fix.id]}) for fix in earlier if fix.id in usable
    ]


def compare_with_earlier(
    fix: CandidateFix, repo: PreparedRepo, earlier: Sequence[EarlierFix], seconds: float
) -> None:
    """Notes which earlier fix a proven one repeats, or adds a doubt if the time runs out."""
    if not (fix.proof and fix.proof.proven):
        return
    try:
        fix.repeats = _find_repeated(repo, earlier, fix.patch, fix.proof, seconds)
    except TimeoutError:
        fix.proof = fix.proof.model_copy(update={"doubts": (*fix.proof.doubts, _NOT_COMPARED)})


def _find_repeated(
    repo: PreparedRepo, earlier: Sequence[EarlierFix], patch: bytes, proof: Proof, seconds: float
) -> str | None:
    """Returns the id of an earlier fix under which the tests that prove `patch` pass too.

    Such a fix mends the same bug, whatever its words and its lines. Fixes that fit together share
    one run, so a new bug usually costs only one. Raises TimeoutError once `seconds` have passed.
    """
    deadline = time.monotonic() + seconds
    tests = keep_files(patch, lambda each: is_test(each.path))
    pending = list(earlier) if proof.turned_green else []

    def try_together(fixes: Sequence[EarlierFix]) -> tuple[list[EarlierFix], bool]:
        applied = []
        with repo.checkout() as checkout:
            checkout.apply(tests)
            for fix in fixes:
                with suppress(Refused):
                    checkout.apply(fix.patch)
                    applied.append(fix)
            checks = run_suites(checkout, max(deadline - time.monotonic(), 0.01)).checks
        if checks.timed_out:
            raise TimeoutError
        return applied, all(checks.tests.get(name) == "passed" for name in proof.turned_green)

    while pending:
        applied, passes = try_together(pending)
        for fix in applied if passes else ():
            if len(applied) == 1 or try_together([fix])[1]:
                return fix.id
        pending = [fix for fix in pending[1:] if fix not in applied]
    return None

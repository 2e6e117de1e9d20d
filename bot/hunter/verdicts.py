"""One verdict for each line of the list, whatever did or didn't come back. No I/O."""

from collections import Counter
from collections.abc import Sequence

from bot.hunter.messages import Assignment, HuntResult, Landing, Outcome, Reason, RepoVerdict

_MISSING = Reason(reason="no-result", message="Its job ended without a result; see that job's log.")
_WITHHELD = (
    "A security finding was kept out of this public workspace, and nothing was pushed for it. "
    "It is in .countersign/private/ on the machine that hunted. Actions keeps no such folder, so "
    "there, hunt this repository from a private workspace to read it."
)
# When a night has several fixes, the repository's outcome is the first of these that any has.
_NEWS: tuple[Outcome, ...] = ("merged", "proposed", "failed", "reported", "duplicate")


def verdict_of(
    assignment: Assignment, catch: HuntResult | None, landing: Landing | None
) -> RepoVerdict:
    repo = assignment.repo
    failure = assignment.failure
    if assignment.is_on and (
        catch is None or ((catch.fixes or catch.proven_again) and not landing)
    ):
        failure = _MISSING
    catch, fixes = catch or HuntResult(), (landing or Landing()).fixes
    failure = failure or catch.failure
    outcome, why = _outcome(
        assignment.skipped or catch.skipped, failure, catch, landing or Landing()
    )
    proofs = [fix.proof for fix in catch.fixes if fix.proof]
    errors = [
        *([failure.message] if failure else []),
        *(f.explanation for f in fixes if f.outcome == "failed"),
    ]
    has_run = catch.base_passes is not None
    return RepoVerdict(
        repo=repo.name,
        mode=repo.mode,
        outcome=outcome,
        reason=why.reason,
        explanation=why.message,
        proven=bool(proofs) and all(proof.proven for proof in proofs),
        bugs_found=catch.claim.bugs_found,
        bugs_fixed=catch.claim.bugs_fixed,
        tests_pass=_tests_pass(catch),
        claimed_tests_pass=catch.claim.tests_pass,
        summary=catch.claim.summary or why.message,
        recommendation=catch.claim.recommendation if has_run else None,
        fixes=fixes,
        withheld=catch.withheld,
        error=" ".join(errors) or None,
        usd=catch.usage.usd,
    )


def _tests_pass(catch: HuntResult) -> bool | None:
    """None where no test ran."""
    if proofs := [fix.proof for fix in catch.fixes if fix.proof and not fix.proof.no_tests]:
        return all(proof.tests_pass for proof in proofs)
    return None if catch.no_tests else catch.base_passes


def _outcome(
    skipped: Reason | None, failure: Reason | None, catch: HuntResult, landing: Landing
) -> tuple[Outcome, Reason]:
    best = min(landing.fixes, key=lambda fix: _NEWS.index(fix.outcome), default=None)
    if failure:
        # Our agent hands in each fix when it is finished. An outside one speaks only at its end.
        if best and catch.model and best.outcome in ("merged", "proposed"):
            return best.outcome, failure
        return "failed", failure
    if skipped:
        return "skipped", skipped
    if best:
        return best.outcome, Reason(reason=best.reason, message=best.explanation)
    if catch.withheld:
        return "reported", Reason(reason="security-withheld", message=_WITHHELD)
    if catch.remark:
        return "reported", catch.remark
    if not catch.base_passes:
        failing = ", ".join(catch.failing[:5]) or "the verify command"
        return "reported", Reason(
            reason="checks-failing", message=f"Failing on the base: {failing}."
        )
    if catch.named:
        return "reported", Reason(reason="bugs-named", message="It named bugs and left them alone.")
    if catch.no_tests:
        message = "No test ran. If it has tests, set `verify` for it in countersign.toml."
        return "reported", Reason(reason="no-tests", message=message)
    return "clean", Reason(reason="nothing-found" if catch.memory else "checks-pass", message="")


def message_for(verdict: RepoVerdict) -> str:
    lines = [f"{verdict.repo}: {verdict.outcome} ({verdict.reason})"]
    told = [
        verdict.summary,
        _WITHHELD if verdict.withheld else "",
        *([] if verdict.fixes and not verdict.error else [verdict.explanation]),
    ]
    lines += filter(None, dict.fromkeys(told))
    for fix in verdict.fixes:
        proven = "proven" if fix.proven else "not proven"
        lines.append(
            f"- {fix.title} ({proven}, {fix.outcome}): {fix.explanation} {fix.url or ''}".strip()
        )
    lines += [f"- Not fixed: {bug.title} {bug.path}".strip() for bug in verdict.named]
    return "\n".join(lines)


def summary_of(verdicts: Sequence[RepoVerdict]) -> str:
    counts = Counter(verdict.outcome for verdict in verdicts)
    done = len(verdicts) - counts["failed"] - counts["skipped"]
    said = ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())
    return f"Hunted {done} of {len(verdicts)} repositories: {said}."

"""Step two: a fresh checkout, the agent, and then the harness's own proof.

It holds no store and no forge, so it can neither read the workspace's state nor write anywhere.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bot.agent.budget import Usage
from bot.errors import InputError
from bot.fixes.proof_result import Checks, Proof
from bot.fixes.repos import RepoEntry
from bot.fixes.risks import NEVER_PUSHED, risks
from bot.hunter import scope as scopes
from bot.hunter.builtin_agent import run_built_in
from bot.hunter.external_agent import run_outside
from bot.hunter.messages import Assignment, CandidateFix, Claim, HuntResult, Reason, unchanged
from bot.hunter.prompt import Briefing, granted_values
from bot.hunter.proof.prove import prove, run_baseline
from bot.hunter.sandbox.bubblewrap import require_sandbox
from bot.hunter.sandbox.checkout import PreparedRepo
from bot.hunter.sandbox.mirror import Mirror
from bot.settings.hunt import RepoHunt
from bot.settings.schema import Settings
from bot.text.diffs import parse_patch

_RECENT_COMMITS = 20


@dataclass(frozen=True)
class Hunter:
    settings: Settings
    root: Path
    prompt_override: str | None
    progress: Callable[[str], None]
    keep_transcript: Callable[[RepoEntry, dict[str, Any]], None]
    begin: Callable[[str], None]
    """Is told a repository's key before a cent is spent on it."""

    def hunt(self, assignment: Assignment, mirror: Mirror, *, fetch: bool) -> HuntResult:
        """Never raises: whatever happens here, the other repositories still get their night."""
        catch = HuntResult()
        try:
            assert assignment.repo.branch
            catch.base = (mirror.fetch if fetch else mirror.tip)(assignment.repo.branch)
            self._hunt(assignment, mirror, catch.base, catch)
        except Exception as error:
            catch.failure = catch.failure or Reason.of(error)
            for fix in catch.fixes:
                if not fix.proof:  # it may not have been searched for secrets either
                    fix.patch = b""
        return catch

    def _hunt(self, assignment: Assignment, mirror: Mirror, base: str, catch: HuntResult) -> None:
        repo, memory = assignment.repo, assignment.memory
        settings = self.settings.hunt.for_repo(repo.names)
        if assignment.may_rest and memory.base == base:
            if memory.failing is None:
                catch.skipped = unchanged()
            else:  # a red branch is news every morning, and saying so costs nothing
                catch.base_passes, catch.failing, catch.memory = False, memory.failing, memory
            return
        require_sandbox()
        self.progress(f"{repo.name}: setting up, and running its checks")
        with PreparedRepo.open(mirror, base, settings, hidden=[self.root]) as bench:
            checks = run_baseline(bench, settings.proof_minutes * 60)
            catch.base_passes, catch.failing = checks.passed, checks.failing
            catch.no_tests = checks.no_tests
            for fix_id, patch in assignment.outdated.items():
                self.progress(f"{repo.name}: proving {fix_id} again")
                catch.proven_again[fix_id] = prove(
                    bench, checks, patch, settings.proof_minutes * 60
                )
            if not (settings.agent_command or assignment.reservation):
                said = "With no model, only the checks were run; nothing was read or fixed."
                catch.claim = Claim(summary=said)
                return
            changed = _changed(mirror, memory.base, base)
            scope = scopes.choose(base, bench.files, changed, memory, is_red=not checks.passed)
            self._run_agent(
                Briefing(assignment, settings, scope, checks, self.prompt_override), bench, catch
            )
            catch.memory = scope.memory.model_copy(
                update={
                    "leads_seen": assignment.leads,
                    "failing": None if checks.passed else checks.failing,
                }
            )
            for number, fix in enumerate(catch.fixes, 1):
                # Not by its title: the log may be public.
                self.progress(f"{repo.name}: proving fix {number} of {len(catch.fixes)}")
                _examine(fix, bench, checks, settings)

    def _run_agent(self, briefing: Briefing, bench: PreparedRepo, catch: HuntResult) -> None:
        repo, reservation = briefing.assignment.repo, briefing.assignment.reservation
        self.progress(f"{repo.name}: hunting")
        with bench.checkout() as tree:
            if reservation:
                self.begin(repo.key)
            if briefing.settings.agent_command:
                catch.usage = Usage(usd=reservation.usd if reservation else 0)
                transcript = run_outside(briefing, tree, catch, self.root)
            else:
                transcript = run_built_in(briefing, tree, catch, self.settings.model)
            self.keep_transcript(repo, transcript)


def _examine(fix: CandidateFix, bench: PreparedRepo, checks: Checks, settings: RepoHunt) -> None:
    """Only a fault of the patch leaves it unproven. The harness's own failure is raised."""
    try:
        changes = parse_patch(fix.patch)
    except InputError as error:
        fix.proof = Proof(proven=False, reason=error.reason, explanation=str(error))
        return
    found = risks(changes, granted_values(settings))
    fix.withheld = next((risk for risk in NEVER_PUSHED if risk in found), None)
    if fix.withheld:
        fix.patch = b""
    else:
        fix.proof = prove(bench, checks, fix.patch, settings.proof_minutes * 60)


def _changed(mirror: Mirror, since: str | None, base: str) -> list[str]:
    """Newest first. With no earlier hunt in reach, the last few commits, but never the first."""
    is_known = since and mirror.git.resolve(f"{since}^{{commit}}")
    span = f"{since}..{base}" if is_known else f"--max-count={_RECENT_COMMITS}"
    log = ("log", "--format=", "--name-only", "-z", "--no-renames", "--min-parents=1")
    return [path for path in mirror.git.run(*log, span, base).split("\0") if path]

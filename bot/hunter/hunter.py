"""Runs a whole hunt in one process: plan, hunt, land and report.

Each step has a module of its name, and `messages.py` holds what one step hands to the next. On
GitHub Actions, `jobs.py` runs the same steps as separate jobs.
"""

from bot.hunter.budget import Journal
from bot.hunter.hunt import hunt_all
from bot.hunter.land import land
from bot.hunter.plan import plan_hunt
from bot.hunter.report import report
from bot.run_context import RunContext


def hunt(run: RunContext, only: str | None = None) -> None:
    """Plans, hunts, lands and reports every listed repository, or the one named `only`."""
    workspace = run.workspace
    plan = plan_hunt(run, only)
    if not plan.assignments:
        return
    journal = Journal.of(workspace, plan.key)
    results, landings = {}, {}
    for repo, result in hunt_all(
        workspace, plan, plan.to_hunt, run.progress, run.transcripts, journal.begin, fetch=True
    ):
        with run.isolated():
            workspace.refresh()  # the list may have changed while the agent worked
        results[repo.key] = result
        landings[repo.key] = land(run, repo, result)
    report(run, plan, results, landings)
    if not run.failures:  # otherwise dollars may still be held, and the next plan releases them
        journal.discard()

"""Runs the roles on the demo's workspace, and shows what each one did."""

from pathlib import Path

from rich.text import Text

from bot.admin.demo.demo import DOMAIN, Demo
from bot.cli import output
from bot.cli.audit_view import show_backtest, show_report
from bot.cli.proposal_view import command, how_to_approve, show_diff
from bot.cli.roles import show_run
from bot.content.strategist.strategist import plan
from bot.errors import ServiceError
from bot.evolver.evolver import evolve
from bot.hunter.hunter import hunt
from bot.hunter.sandbox.bubblewrap import require_sandbox
from bot.proposals.filing import intended_change
from bot.proposals.record import Proposal, everything
from bot.proposals.strategy_kind import StrategyKind
from bot.rules.audit import audit
from bot.rules.backtest import backtest
from bot.schedule.runner import RunOptions, run_once
from bot.text import escape


def run_demo(demo: Demo, source: Path | None) -> int:
    """Gives the exit status."""
    workspace, domain = demo.workspace, demo.domain
    origin = f"the data in {source}" if source else "made-up sample data"
    output.say(f"Made a workspace in {workspace.root}, from {origin}.\n")
    strategy = workspace.domain(DOMAIN).strategy(workspace.binding)
    show_report(output.console(), audit(strategy, domain.history, domain.logs, demo.day))

    options = RunOptions(demo.day, progress=output.progress)
    output.say()
    planned = run_once(workspace, "strategist", DOMAIN, plan, options)
    show_run(planned)
    output.say()
    hunted = _hunt(demo)

    record = run_once(workspace, "evolver", DOMAIN, evolve, options)
    proposals = [p for p in everything(workspace.store.read()) if p.status == "open"]
    if not proposals:
        output.say()
    show_run(record, failures_only=bool(proposals))
    for proposal in proposals:
        _show(demo, proposal)
    return max(planned.exit_code, hunted, record.exit_code)


def _hunt(demo: Demo) -> int:
    try:
        require_sandbox()
    except ServiceError as missing:
        output.say(f"The bug hunt is left out. {missing}")
        return 0
    record = run_once(demo.workspace, "hunter", None, hunt, RunOptions())
    show_run(record)
    return record.exit_code


def _show(demo: Demo, proposal: Proposal) -> None:
    workspace, console = demo.workspace, output.console()
    console.print(Text(escape.terminal(f"\n{proposal.id} is open: {proposal.title}\n"), "bold"))
    show_diff(proposal.diff)
    output.say()
    sides = StrategyKind(workspace.domain(DOMAIN)).sides(intended_change(workspace, proposal))
    show_backtest(console, backtest(*sides, demo.domain.history, demo.day))
    output.say("\nNothing has changed yet. To read it in full, or to approve it:")
    output.say(f"  {command(workspace, 'proposals', 'show', proposal.id)}")
    output.say(f"  {how_to_approve(workspace, proposal)}")

"""Runs the roles on the workspace that `countersign demo` made, and shows the results."""

from pathlib import Path

from bot.admin.demo.demo import DOMAIN, Demo
from bot.cli import output
from bot.cli.audit_view import show_backtest, show_report
from bot.cli.proposals import command_line, how_to_approve, show_diff
from bot.cli.roles import show_run
from bot.errors import ServiceError
from bot.hunter.sandbox.bubblewrap import require_sandbox
from bot.proposals.filing import intended_change
from bot.proposals.record import Proposal, load_all
from bot.proposals.strategy_kind import StrategyKind
from bot.rules.audit import audit
from bot.rules.backtest import backtest
from bot.schedule.record import RunRecord
from bot.schedule.roles import HUNTER, role_named
from bot.schedule.runner import RunOptions, run_once


def run_demo(demo: Demo, source: Path | None) -> int:
    """Audits the demo's domain and runs the roles on it, showing each. Returns the exit status."""
    workspace, domain = demo.workspace, demo.domain
    origin = f"the data in {source}" if source else "made-up sample data"
    output.say(f"Made a workspace in {workspace.root}, from {origin}.\n")
    strategy = workspace.domain(DOMAIN).strategy(workspace.binding)
    show_report(output.console(), audit(strategy, domain.history, domain.logs, demo.day))

    output.say()
    planned = _run(demo, "strategist", DOMAIN)
    show_run(planned)
    output.say()
    hunted = _hunt(demo)

    record = _run(demo, "evolver", DOMAIN)
    proposals = [p for p in load_all(workspace.store.read()) if p.status == "open"]
    if not proposals:
        output.say()
    show_run(record, failures_only=bool(proposals))
    for proposal in proposals:
        _show_proposal(demo, proposal)
    return max(planned.exit_code, hunted, record.exit_code)


def _run(demo: Demo, role: str, domain: str | None) -> RunRecord:
    options = RunOptions(demo.day, progress=output.progress) if domain else RunOptions()
    return run_once(demo.workspace, role, domain, role_named(role).load(), options)


def _hunt(demo: Demo) -> int:
    try:
        require_sandbox()
    except ServiceError as missing:
        output.say(f"The bug hunt is left out. {missing}")
        return 0
    record = _run(demo, HUNTER.name, None)
    show_run(record)
    return record.exit_code


def _show_proposal(demo: Demo, proposal: Proposal) -> None:
    workspace = demo.workspace
    output.show_styled(f"\n{proposal.id} is open: {proposal.title}\n", "bold")
    show_diff(proposal.diff)
    output.say()
    sides = StrategyKind(workspace.domain(DOMAIN)).sides(intended_change(workspace, proposal))
    show_backtest(output.console(), backtest(*sides, demo.domain.history, demo.day))
    output.say("\nNothing has changed yet. To read it in full, or to approve it:")
    output.say(f"  {command_line(workspace, 'proposals', 'show', proposal.id)}")
    output.say(f"  {how_to_approve(workspace, proposal)}")

"""Everything that the Evolver knows about a domain on one day."""

from dataclasses import dataclass
from datetime import date, datetime

from bot.errors import InputError
from bot.git import Git
from bot.proposals import registry
from bot.proposals.base import Base, read_base
from bot.proposals.record import Proposal
from bot.rules.audit import Report, audit
from bot.rules.history import History
from bot.rules.logs import DecisionLog
from bot.rules.strategy import Strategy
from bot.text.decode import decode
from bot.workspace.domain import Domain
from bot.workspace.workspace import Workspace


@dataclass(frozen=True)
class Dossier:
    domain: Domain
    day: date
    now: datetime
    base: Base
    strategy: Strategy
    history: History
    logs: list[DecisionLog]
    report: Report
    past: list[Proposal]


def gather(workspace: Workspace, domain: Domain, day: date) -> Dossier:
    domain.strategy(workspace.root)  # a mistake is best reported in the copy that is being edited
    if Git(workspace.root).run(
        "--no-optional-locks", "status", "--porcelain", "--", domain.strategy_path
    ):
        raise InputError(
            "it has changes that aren't committed, and a proposal would be written without them",
            where=domain.strategy_path,
            remedy="Commit or discard them.",
        )
    base = read_base(workspace.forge, domain.strategy_path)
    strategy = domain.parse(decode(base.content, domain.strategy_path).text)
    state = workspace.store.read()
    history, logs = domain.history(state), domain.logs(state, until=day)
    return Dossier(
        domain=domain,
        day=day,
        now=workspace.now(),
        base=base,
        strategy=strategy,
        history=history,
        logs=logs,
        report=audit(strategy, history, logs, day),
        past=registry.in_domain(state, domain.name),
    )

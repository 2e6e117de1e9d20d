"""The context that a role is given for one run, through which it reports and calls its model."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, TypeVar

from pydantic import BaseModel

from bot.agent.budget import Budget, Usage
from bot.agent.loop import AgentOutcome, AgentTask, run_agent
from bot.errors import CountersignError, Refused, collecting
from bot.store import ledger
from bot.store.snapshot import Snapshot, Transaction
from bot.workspace.domain import Domain
from bot.workspace.workspace import Workspace

S = TypeVar("S", bound=BaseModel)


@dataclass
class RunContext:
    """What a role is given for one run, and where the role notes what it did and what failed."""

    workspace: Workspace
    run_id: str
    role: str
    domain_name: str | None
    day: date
    is_replay: bool
    """Whether the owner asked, with `--date`, for a day other than today."""
    dry_run: bool
    progress: Callable[[str], None]

    notes: list[str] = field(default_factory=list)
    failures: list[CountersignError] = field(default_factory=list)
    skipped: str | None = None
    result: dict[str, Any] = field(default_factory=dict)
    """The role's findings as JSON values, for the run record and for `--json`."""
    model: str | None = None
    usage: Usage = field(default_factory=Usage)
    transcripts: list[Any] = field(default_factory=list)

    @property
    def domain(self) -> Domain:
        assert self.domain_name, "this role works on a domain"
        return self.workspace.domain(self.domain_name)

    def skip(self, reason: str, explanation: str) -> None:
        """Marks the run as skipped, with a reason for programs and an explanation for people."""
        self.skipped = reason
        self.notes.append(explanation)

    def isolated(self) -> AbstractContextManager[None]:
        """Catches a failure in the block, so that the run goes on but is recorded as failed."""
        return collecting(self.failures)

    def ask_model(self, task: AgentTask[S], budget: Budget) -> AgentOutcome[S]:
        """Runs a task with the role's model, reserving its budget and then charging its cost."""
        settings, store = self.workspace.settings, self.workspace.store
        name = settings.model.for_role(self.role)
        assert name, "the role checks for a model first"
        price = settings.model.require_price(name)
        today = self.workspace.today()
        held = store.transact(
            f"Reserve dollars for {self.run_id}",
            lambda state: ledger.reserve(
                state.index, settings.budget, self.role, today, budget.usd
            ),
        )
        granted = replace(budget, usd=held.usd)
        outcome = run_agent(task, name, price, granted, self.progress, settings=settings.model)
        self.model, cost = name, outcome.usage.usd
        self.usage += outcome.usage
        self.transcripts.append(outcome.transcript)
        with self.isolated():  # what the model made is worth keeping even if this fails
            store.transact(
                f"Settle dollars for {self.run_id}", lambda s: self.settle(s, held, cost)
            )
        return outcome

    def settle(self, state: Transaction, held: ledger.Reservation, cost: float) -> None:
        """Replaces a reservation by the real cost, and warns of each cap that is nearly spent."""
        ledger.settle(state.index, held, cost)
        budget = self.workspace.settings.budget
        for key, warning in ledger.warnings(state.index, budget, held.day).items():
            state.index.announce(key, warning, self.workspace.now())


def require_run_ended(run: RunContext, state: Snapshot, role: str) -> None:
    """Raises Refused while `role` is still running on the domain, so its output is unfinished."""
    last = state.index.last_runs.get(f"{role}/{run.domain_name}")
    if last and not run.is_replay and run.workspace.effects.is_running(last):
        raise Refused(
            f"the {role}'s run {last.id} hasn't ended",
            remedy="Run this again when it has.",
            reason="input-not-ready",
        )

"""What a role is handed for one run, and where it says what it did."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from typing import Any, TypeVar

from pydantic import BaseModel

from bot.agent.budget import Budget, Usage
from bot.agent.loop import AgentOutcome, AgentTask, run_agent
from bot.errors import CountersignError, Refused
from bot.store import ledger
from bot.store.snapshot import Snapshot, Transaction
from bot.workspace.domain import Domain
from bot.workspace.workspace import Workspace

S = TypeVar("S", bound=BaseModel)


@dataclass
class RunContext:
    workspace: Workspace
    run_id: str
    role: str
    domain_name: str | None
    day: date
    is_replay: bool
    """The owner asked for a day other than today."""
    dry_run: bool
    progress: Callable[[str], None]

    notes: list[str] = field(default_factory=list)
    failures: list[CountersignError] = field(default_factory=list)
    skipped: str | None = None
    result: dict[str, Any] = field(default_factory=dict)
    """Ready for JSON. It goes into the run record and `--json`."""
    model: str | None = None
    usage: Usage = field(default_factory=Usage)
    transcripts: list[Any] = field(default_factory=list)

    @property
    def domain(self) -> Domain:
        assert self.domain_name, "this role works on a domain"
        return self.workspace.domain(self.domain_name)

    def skip(self, reason: str, explanation: str) -> None:
        self.skipped = reason
        self.notes.append(explanation)

    @contextmanager
    def isolated(self) -> Iterator[None]:
        """A failure in here fails the run, but only after the rest of the run is done."""
        try:
            yield
        except CountersignError as error:
            self.failures.append(error)

    def ask_model(self, task: AgentTask[S], budget: Budget) -> AgentOutcome[S]:
        """Runs the role's model, with its dollars reserved beforehand and settled after."""
        role, settings, store = self.role, self.workspace.settings, self.workspace.store
        name = settings.model.for_role(role)
        assert name, "the role checks for a model first"
        price = settings.model.require_price(name)
        today = self.workspace.today()
        held = store.transact(
            f"Reserve dollars for {self.run_id}",
            lambda state: ledger.reserve(state.index, settings.budget, role, today, budget.usd),
        )
        granted = Budget(usd=held.usd, turns=budget.turns, seconds=budget.seconds)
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
        ledger.settle(state.index, held, cost)
        budget = self.workspace.settings.budget
        for key, warning in ledger.warnings(state.index, budget, held.day).items():
            state.index.announce(key, warning, self.workspace.now())


# JOINED: A role never works in silence from input that is unfinished or old.


def require_run_ended(run: RunContext, state: Snapshot, role: str) -> None:
    """Refuses while the role that this one reads from is still running on the domain."""
    last = state.index.last_runs.get(f"{role}/{run.domain_name}")
    if last and not run.is_replay and run.workspace.effects.is_at_work(last):
        raise Refused(
            f"the {role}'s run {last.id} hasn't ended",
            remedy="Run this again when it has.",
            reason="input-not-ready",
        )

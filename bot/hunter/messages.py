"""What each step hands to the next. On Actions these cross between jobs as JSON."""

import datetime as dt
import uuid
from typing import Literal

from pydantic import BaseModel, ConfigDict

from bot.agent.budget import Usage
from bot.errors import CountersignError
from bot.fixes.proof_result import Proof
from bot.fixes.record import Recommendation
from bot.fixes.repos import Mode, RepoEntry
from bot.hunter.scope import Memory, NamedBug
from bot.store.ledger import Reservation
from bot.tasks.machine import Operation
from bot.text.secrets import redact

Outcome = Literal["clean", "reported", "proposed", "merged", "duplicate", "skipped", "failed"]


class _Message(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", defer_build=True)


class Reason(_Message):
    reason: str
    message: str

    @classmethod
    def of(cls, error: Exception) -> "Reason":
        if isinstance(error, CountersignError):
            return cls(reason=error.reason, message=redact(str(error)))
        reason = "system-error" if isinstance(error, OSError) else "crashed"
        return cls(reason=reason, message=redact(repr(error)))


def unchanged() -> Reason:
    message = "It hasn't changed since its whole surface was covered."
    return Reason(reason="unchanged", message=message)


def new_id() -> str:
    return uuid.uuid4().hex[:12]


class Assignment(_Message):
    repo: RepoEntry
    """With its mode after the guard, and its branch resolved."""
    memory: Memory = Memory()
    pulls: list[str] = []
    """Its open and recently decided fixes, in words for the prompt."""
    leads: list[str] = []
    """Its locked tasks, which lead the scope."""
    tasks: list[str] = []
    guidance: str = ""
    """The hunter's own strategy, and which of its rules are in force."""
    outdated: dict[str, bytes] = {}
    """The patches of its held fixes that must be proven again, by id."""
    holed: list[str] = []
    """The files in which a security hole has been found and not yet mended."""
    foreign_tasks: list[str] = []
    """The ids of bugs that were named in another repository of the same name."""
    reservation: Reservation | None = None
    is_asked_for: bool = False
    """The owner named it, so it is hunted even if it hasn't changed."""
    skipped: Reason | None = None
    failure: Reason | None = None

    @property
    def is_on(self) -> bool:
        return not (self.skipped or self.failure)

    @property
    def may_rest(self) -> bool:
        """Whether an agent has nothing to do here, so long as the branch hasn't moved."""
        has_new_leads = not set(self.leads) <= set(self.memory.leads_seen)
        has_work = self.is_asked_for or has_new_leads or self.outdated
        return self.memory.is_exhausted and not has_work


class HuntPlan(_Message):
    id: str
    """Of the run that planned it. A dry run may leave its id to the next run."""
    token: str = ""
    """No other night has it."""
    job: str | None = None
    """The workflow run and attempt that planned it, on Actions."""
    day: dt.date
    is_public: bool = False
    """Everyone can read the workspace's state, logs and artifacts."""
    assignments: list[Assignment] = []
    """In the list's order."""

    @property
    def key(self) -> str:
        return f"{self.id}-{self.token}"

    @property
    def to_hunt(self) -> list[Assignment]:
        return sorted((each for each in self.assignments if each.is_on), key=longest_unhunted)


def longest_unhunted(assignment: Assignment) -> tuple[dt.date, int]:
    return assignment.memory.last_hunted or dt.date.min, assignment.repo.line


class Claim(_Message):
    """What the agent says. It is recorded, and can only hold a fix back."""

    bugs_found: int = 0
    bugs_fixed: int = 0
    tests_pass: bool | None = None
    summary: str = ""
    recommendation: Recommendation = "needs-review"
    security: bool = False


class CandidateFix(_Message):
    title: str
    bug: str
    remedy: str
    recommendation: Recommendation
    patch: bytes
    security: bool = False
    """The agent or the code takes it for a security fix."""
    proof: Proof | None = None
    withheld: str | None = None
    """Why its patch was dropped before it could leave the step that made it."""


class HuntResult(_Message):
    """All that the hunt of one repository brought back."""

    id: str = ""
    """Each try at a repository has its own."""
    night: str = ""
    """The night's token."""
    is_retry: bool = False
    """An earlier try may have spent the reservation."""
    base: str | None = None
    skipped: Reason | None = None
    failure: Reason | None = None
    remark: Reason | None = None
    """Where the agent's words and its work disagree."""
    base_passes: bool | None = None
    no_tests: bool = False
    failing: list[str] = []
    claim: Claim = Claim()
    fixes: list[CandidateFix] = []
    named: list[NamedBug] = []
    withheld: int = 0
    """How many security findings were taken out, because the workspace is public."""
    proven_again: dict[str, Proof] = {}
    """The new proof of each outdated fix, by id."""
    operations: list[Operation] = []
    memory: Memory | None = None
    """As it will be, if tonight's scope counts as covered."""
    model: str | None = None
    usage: Usage = Usage()


class FixOutcome(_Message):
    title: str
    outcome: Outcome
    reason: str
    explanation: str
    proven: bool = False
    id: str | None = None
    url: str | None = None


class Landing(_Message):
    catch: str = ""
    """The id of the catch that was landed."""
    fixes: list[FixOutcome] = []


class RepoVerdict(_Message):
    repo: str
    mode: Mode
    outcome: Outcome
    reason: str
    proven: bool = False
    bugs_found: int = 0
    bugs_fixed: int = 0
    tests_pass: bool | None = None
    summary: str = ""
    recommendation: Recommendation | None = None
    explanation: str = ""
    claimed_tests_pass: bool | None = None
    fixes: list[FixOutcome] = []
    named: list[NamedBug] = []
    """Every bug that is named and not yet fixed, from earlier nights too."""
    withheld: int = 0
    error: str | None = None
    """Set whenever any part failed, even if fixes were filed."""
    usd: float = 0

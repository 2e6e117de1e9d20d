"""A night's dollars in the ledger: held by the plan, then charged or given back."""

import os
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from bot.errors import CountersignError
from bot.fixes.repos import RepoEntry
from bot.forge.github.tokens import Access
from bot.hunter.messages import HuntPlan, HuntResult, Reason, RepoVerdict
from bot.settings.schema import Budget, Settings
from bot.store import ledger
from bot.store.index import Hold, Index, Stored
from bot.store.ledger import OverBudget, Reservation
from bot.store.snapshot import Snapshot, Transaction
from bot.store.store import Store
from bot.workspace.workspace import Workspace

_ROLE = "hunter"


def this_job() -> str | None:
    run = os.environ.get("GITHUB_RUN_ID")
    return f"{run}/{os.environ.get('GITHUB_RUN_ATTEMPT', '1')}" if run else None


def pays(settings: Settings, repo: RepoEntry) -> bool:
    """Whether hunting the repository may cost money."""
    own = settings.hunt.for_repo(repo.names)
    return own.is_unmetered if own.agent_command else bool(settings.model.for_role("hunter"))


def hold(index: Index, settings: Settings, today: date, night: HuntPlan) -> None:
    """Gives each repository that pays its reservation, or the reason why it has none."""
    budget = settings.budget
    unsettled = [each for holds in index.holds.values() for each in holds.values()]
    # The ledger as it would be without other nights' holds, which shows whom those keep out.
    without = Index(spend={day: dict(roles) for day, roles in index.spend.items()})
    for each in unsettled:
        ledger.settle(without, _reservation(each), 0)

    for assignment in (each for each in night.to_hunt if pays(settings, each.repo)):
        whole = settings.hunt.for_repo(assignment.repo.names).is_unmetered
        room = try_reserving(without, budget, today, budget.repo_night)
        would_fit = room >= budget.repo_night if whole else room
        try:
            held = _reserve(index, budget, today, whole=whole)
        except OverBudget as refusal:
            if would_fit and unsettled:
                assignment.failure = _kept_out_by(unsettled)
            else:
                assignment.skipped = Reason.of(refusal)
            continue
        assignment.reservation = held
        index.holds.setdefault(night.key, {})[assignment.repo.key] = Hold(
            day=held.day, usd=held.usd, run=night.id, job=night.job
        )


def _reserve(index: Index, budget: Budget, today: date, *, whole: bool) -> Reservation:
    """An agent that isn't metered can't be stopped short, so it needs the `whole` allowance."""
    held = ledger.reserve(index, budget, _ROLE, today, budget.repo_night)
    if whole and held.usd < budget.repo_night:
        ledger.settle(index, held, 0)
        raise OverBudget(
            f"${held.usd:.2f} is left for the hunt, and an outside agent is charged "
            f"${budget.repo_night:.2f}",
            remedy="Wait, or raise the cap under [budget] in countersign.toml.",
        )
    return held


def try_reserving(scratch: Index, budget: Budget, today: date, usd: float) -> float:
    """How much of `usd` is granted, in a ledger that won't be kept."""
    try:
        return ledger.reserve(scratch, budget, _ROLE, today, usd).usd
    except OverBudget:
        return 0


def give_back(index: Index, night_key: str, *, but_for: Collection[str] = ()) -> None:
    """Only for a night that is over, and whose other repositories are known not to have begun."""
    for key in [key for key in index.holds.get(night_key, {}) if key not in but_for]:
        if held := _take(index, night_key, key):
            ledger.settle(index, held, 0)


def covering(
    index: Index, today: date, night: HuntPlan, key: str, catch: HuntResult
) -> Reservation:
    """What the catch's cost replaces: the hold for a first try, and nothing for a later one."""
    held = None if catch.is_retry else _take(index, night.key, key)
    return held or Reservation(today, _ROLE, 0)


def _take(index: Index, night_key: str, key: str) -> Reservation | None:
    holds = index.holds.get(night_key, {})
    held = holds.pop(key, None)
    if not holds:
        index.holds.pop(night_key, None)
    return _reservation(held) if held else None


def _reservation(held: Hold) -> Reservation:
    return Reservation(held.day, _ROLE, held.usd)


def _kept_out_by(holds: Collection[Hold]) -> Reason:
    newest = max(holds, key=lambda each: each.day).run
    message = (
        f"It wasn't hunted: ${sum(each.usd for each in holds):.2f} of the budget is held by hunts "
        f"that never said what they spent, such as {newest}. If that one is still going, run again "
        "when it ends. If it died, wait, or raise the cap under [budget] in countersign.toml."
    )
    return Reason(reason="budget-held", message=message)


# JOINED: `hunts/nights/YYYY-MM/<night>.json`: what a rerun of the report must not repeat.


class Entry(Stored):
    catches: list[str] = []
    """The ids of those that are charged for, and whose wishes for tasks are carried out."""
    told: str = ""
    """The gist of the last verdict."""
    fixes: int = 0
    """How many of its fixes the tallies have as found."""
    is_clean: bool = False
    has_failed: bool = True
    """Until a report knows better, so its job may be run again."""


class ReportState(Stored):
    repos: dict[str, Entry] = {}

    @classmethod
    def read(cls, state: Snapshot, night: HuntPlan) -> "ReportState":
        content = state.read(_path(night))
        return cls.from_json(content, _path(night)) if content else cls()

    def save(self, state: Transaction, night: HuntPlan) -> None:
        if self.repos:
            state.write(_path(night), self.to_json())

    def entry(self, key: str) -> Entry:
        return self.repos.setdefault(key, Entry())

    def has(self, key: str, catch: HuntResult) -> bool:
        return key in self.repos and catch.id in self.repos[key].catches


def gist_of(verdict: RepoVerdict, catch: HuntResult | None) -> str:
    """Differs only if a rerun has news: another try, or a fix that got further."""
    fixes = (f"{fix.id}:{fix.outcome}" for fix in verdict.fixes)
    return " ".join([verdict.outcome, catch.id if catch else "-", *fixes])


def _path(night: HuntPlan) -> str:
    return f"hunts/nights/{night.day:%Y-%m}/{night.key}.json"


# JOINED: On this machine's disk: which of a night's repositories have begun to spend.
# JOINED: It is the proof, after a kill, that the others spent nothing. With no journal, all stay ch

_FOLDER = "journals"


@dataclass(frozen=True)
class Journal:
    path: Path

    @classmethod
    def of(cls, workspace: Workspace, night_key: str) -> "Journal":
        """This process's own, for that night."""
        owner = workspace.effects.owner.name.replace("/", "+")
        return cls(workspace.home / _FOLDER / f"{night_key}@{owner}")

    @classmethod
    def abandoned(cls, workspace: Workspace) -> list["Journal"]:
        """Those of runs that are known to have ended."""
        owner = workspace.effects.owner
        paths = (workspace.home / _FOLDER).glob("*@*+*+*+*")
        return [cls(p) for p in paths if owner.has_outlived(p.name.split("@")[1].replace("+", "/"))]

    @property
    def night_key(self) -> str:
        return self.path.name.split("@")[0]

    def open(self) -> None:
        self.path.parent.mkdir(exist_ok=True)
        self.path.touch()

    def begin(self, key: str) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(f"\n{key}\n")  # a full disk may have cut the last line short
            file.flush()
            os.fsync(file.fileno())

    def begun(self) -> list[str] | None:
        """None if another run has just dealt with it."""
        try:
            return self.path.read_text(encoding="utf-8", errors="replace").splitlines()
        except FileNotFoundError:
            return None

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)


# JOINED: Whether the caps have room for another try. Its job can read the state, but reserve nothin


def refusals(workspace: Workspace, night: HuntPlan, keys: Collection[str]) -> dict[str, Reason]:
    """For those of `keys` that may not be tried again."""
    if not keys:
        return {}
    try:
        index, account = _read(workspace, night)
    except CountersignError as error:
        return dict.fromkeys(keys, Reason.of(error))
    return _without_room(index, workspace.settings.budget, workspace.today(), night, account, keys)


def _without_room(
    index: Index,
    budget: Budget,
    today: date,
    night: HuntPlan,
    account: ReportState,
    keys: Collection[str],
) -> dict[str, Reason]:
    """All failed jobs may be re-run at once, so each shares out the room in the same order."""
    message = (
        "Too little of the budget is left for another try. Report the night if that isn't done, "
        "wait, or raise the cap under [budget] in countersign.toml."
    )
    failed = {a.repo.key for a in night.to_hunt if account.entry(a.repo.key).has_failed}
    refused = {}
    for assignment in sorted(night.to_hunt, key=lambda each: each.repo.key not in failed):
        key, held = assignment.repo.key, assignment.reservation
        if not held or not (key in failed or key in keys):
            continue
        if try_reserving(index, budget, today, held.usd) < held.usd and key in keys:
            refused[key] = Reason(reason="over-budget", message=message)
    return refused


def _read(workspace: Workspace, night: HuntPlan) -> tuple[Index, ReportState]:
    hosting = workspace.hosting
    if hosting.repository and hosting.app:
        remote = hosting.app.remote(hosting.repository, Access.READ)
    else:
        remote = hosting.state_remote()
    with tempfile.TemporaryDirectory(prefix="countersign-") as folder:
        state = Store(Path(folder, "state"), remote, show_files=False).read()
        return state.index, ReportState.read(state, night)

"""`index.json`: the format's version, and what a run must know without reading history."""

import json
from datetime import date, datetime, timedelta
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from bot.errors import InputError
from bot.text.secrets import redact

FORMAT_VERSION = 1
INDEX_PATH = "index.json"
NOTICE_LIFE = timedelta(days=7)
REMEMBERED = timedelta(days=35)
"""How long the index keeps what was done and announced. After that, only the records say so."""
RESTORE_REMEDY = "Restore the file from the history of the branch countersign-state."


class NewerFormat(InputError):
    """A later release wrote the state."""


class Stored(BaseModel):
    """A record in the state. Fields that it doesn't know are kept, not dropped."""

    model_config = ConfigDict(extra="allow", defer_build=True)

    def to_json(self) -> str:
        return json.dumps(self.model_dump(mode="json"), indent=1, ensure_ascii=False) + "\n"

    @classmethod
    def from_json(cls, content: bytes, source: str) -> Self:
        try:
            return cls.model_validate_json(content)
        except ValidationError as error:
            raise damaged_record(error, source) from None


def damaged_record(error: ValidationError, source: str, *within: str) -> InputError:
    first = error.errors()[0]
    field = ".".join(map(str, (*within, *first["loc"])))
    problem = f"{field}: {first['msg']}" if field else first["msg"]
    return InputError(f"this record can't be read ({problem})", where=source, remedy=RESTORE_REMEDY)


class Effect(Stored):
    """Something done to the outside world: intended while `result` is None."""

    owner: str
    until: datetime
    result: str | None = None


class Notice(Stored):
    text: str
    at: datetime
    quiet: bool = False
    """Worth reading, but not worth a sound at night."""


class Hold(Stored):
    """Dollars that a night reserved for one repository, until it is known what that cost."""

    day: date
    usd: float
    run: str
    """The run that planned the night."""
    job: str | None = None
    """Its workflow run and attempt, on Actions."""


class LastRun(Stored):
    id: str
    day: date
    slot: datetime | None
    started: datetime
    attempt: int = 1
    owner: str | None = None
    outcome: str
    reason: str = ""


class Index(Stored):
    version: int = FORMAT_VERSION
    paused: str | None = None
    """Who paused the agents, and when."""
    open: dict[str, str] = {}
    """Id to path, for each record that the gate still has to look at."""
    listening: dict[str, str] = {}
    """The same, for recent endings: a merge by hand, or a rejection's reason, may yet follow."""
    fixes: dict[str, str] = {}
    """The same, for the hunter's fixes that are open or held."""
    locking: dict[str, str] = {}
    """Proposal to task, for locks that wait for approval. Those tasks are frozen meanwhile."""
    numbers: dict[str, int] = {}
    """The last number given out, by prefix."""
    tallies: dict[str, int] = {}
    """The hunter's record since the start: found, fixed, merged, closed, and clean nights."""
    last_runs: dict[str, LastRun] = {}
    watched: dict[str, datetime] = {}
    """For each role and domain, the time up to which the watchdog has accounted for its slots."""
    schedules: dict[str, str] = {}
    """The schedule that each was watched under."""
    dashboard: tuple[str, str] | None = None
    """The issue's address, and a digest of what it shows."""
    spend: dict[date, dict[str, float]] = {}
    """USD by day and role, counting what running work has reserved."""
    holds: dict[str, dict[str, Hold]] = {}
    """The hunt's part of that which is not yet settled, by night and repository."""
    effects: dict[str, Effect] = {}
    outbox: dict[str, Notice] = {}
    """What the owner has yet to be told. It is written with the change that it tells of."""
    announced: dict[str, datetime] = {}
    transactions: list[str] = []
    """The newest ids, so that a shallow fetch can tell whether a push arrived."""

    @classmethod
    def parse(cls, content: bytes) -> "Index":
        try:
            version = _Versioned.model_validate_json(content).version
            if version <= FORMAT_VERSION:
                return cls.model_validate_json(content)
        except ValidationError as error:
            failure = damaged_record(error, INDEX_PATH)
            failure.remedy = "Run `countersign restore-state` to bring back its last good version."
            raise failure from None
        raise NewerFormat(
            f"the state has format {version}, and this release reads up to {FORMAT_VERSION}",
            where=INDEX_PATH,
            remedy="Upgrade Countersign. Nothing was changed.",
        )

    def announce(self, key: str, text: str, at: datetime, *, quiet: bool = False) -> None:
        """The same key is announced only once."""
        self.outbox = {k: n for k, n in self.outbox.items() if n.at > at - NOTICE_LIFE}
        self.announced = {k: then for k, then in self.announced.items() if then > at - REMEMBERED}
        if key not in self.announced:
            self.announced[key] = at
            self.outbox[key] = Notice(text=redact(text), at=at, quiet=quiet)

    def count(self, what: str, more: int = 1) -> None:
        self.tallies[what] = self.tallies.get(what, 0) + more

    def take_id(self, prefix: str) -> str:
        self.numbers[prefix] = self.numbers.get(prefix, 0) + 1
        return f"{prefix}-{self.numbers[prefix]:04}"


class _Versioned(Stored):
    version: int

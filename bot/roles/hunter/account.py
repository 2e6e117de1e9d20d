"""`hunts/nights/YYYY-MM/<night>.json`: what a rerun of the report must not repeat."""

from bot.roles.hunter.night import Catch, Night, RepoVerdict
from bot.store.index import Stored
from bot.store.snapshot import Snapshot, Transaction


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


class Account(Stored):
    repos: dict[str, Entry] = {}

    @classmethod
    def read(cls, state: Snapshot, night: Night) -> "Account":
        content = state.read(_path(night))
        return cls.from_json(content, _path(night)) if content else cls()

    def save(self, state: Transaction, night: Night) -> None:
        if self.repos:
            state.write(_path(night), self.to_json())

    def entry(self, key: str) -> Entry:
        return self.repos.setdefault(key, Entry())

    def has(self, key: str, catch: Catch) -> bool:
        return key in self.repos and catch.id in self.repos[key].catches


def gist_of(verdict: RepoVerdict, catch: Catch | None) -> str:
    """Differs only if a rerun has news: another try, or a fix that got further."""
    fixes = (f"{fix.id}:{fix.outcome}" for fix in verdict.fixes)
    return " ".join([verdict.outcome, catch.id if catch else "-", *fixes])


def _path(night: Night) -> str:
    return f"hunts/nights/{night.day:%Y-%m}/{night.key}.json"

"""Finds and reads one domain's strategy, metrics and decision logs."""

import io
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Self

from bot.errors import InputError
from bot.rules.history import HUNTER_DOMAIN, Counters, History, counters_of
from bot.rules.logs import DecisionLog, parse_log
from bot.rules.metrics import misnamed_files, read_history
from bot.rules.strategy import Strategy, parse_strategy
from bot.settings import content, schema
from bot.store.snapshot import Snapshot
from bot.text.decode import decode_lines, decode_utf8
from bot.workspace.binding import Binding

METRICS = "article-performance*.jsonl"
PLAN_LOGS = "strategist-*.md"


@dataclass(frozen=True)
class Domain:
    """One subject with its own strategy and data, such as a blog, or the hunter's own record."""

    name: str
    workspace_settings: schema.Settings

    @property
    def settings(self) -> content.Domain:
        return self.workspace_settings.domains.get(self.name) or content.Domain()

    @property
    def has_content(self) -> bool:
        return self.name != HUNTER_DOMAIN

    def require_content(self, purpose: str) -> Self:
        """Returns this domain, or raises if it is the hunter's, which has no articles."""
        if not self.has_content:
            raise InputError(
                f"{self.name} holds the hunter's rules, and no articles for the {purpose}",
                remedy="Name another domain.",
            )
        return self

    @property
    def counters(self) -> Counters:
        return counters_of(self.name)

    @property
    def least_sample(self) -> int:
        """The smallest sample from which a ratio can show whether a change had its effect."""
        return 100 if self.has_content else 5

    @property
    def strategy_path(self) -> str:
        """The path of the domain's strategy on the default branch."""
        return f"domains/{self.name}/strategy.md"

    @property
    def data(self) -> str:
        """The path of the domain's data folder on the state branch."""
        return f"domains/{self.name}/data"

    def strategy(self, binding: Binding) -> Strategy:
        if not binding.has(self.strategy_path):
            raise InputError(
                "this domain has no strategy",
                where=self.strategy_path,
                remedy=f"Write it under just that name, or remove the domain {self.name}.",
            )
        return self.parse(binding.document(self.strategy_path).text)

    def parse(self, text: str) -> Strategy:
        return parse_strategy(text, self.strategy_path, self.counters)

    def history(self, state: Snapshot) -> History:
        """Reads all of the metrics. A damaged file is an error, as partial data would mislead."""
        history = self._read(state, self.files(state, METRICS))
        history.unread.files.extend(misnamed_files(state.list(self.data)))
        return history

    def readable_history(self, state: Snapshot, paths: list[str]) -> tuple[History, list[str]]:
        """Returns the history in the readable metrics files, and the paths of the damaged ones.

        The damaged files are set aside. Use this for adding rows, and never for judging a rule.
        """
        try:
            return self._read(state, paths), []
        except InputError:
            readable = list(state.load_each(paths, lambda path: self._read(state, [path])))
            return self._read(state, readable), [path for path in paths if path not in readable]

    def _read(self, state: Snapshot, paths: list[str]) -> History:
        files = ((path, decode_lines(io.BytesIO(raw), path)) for path, raw in state.stream(paths))
        return read_history(files, self.workspace_settings.zone, self.counters)

    def logs(self, state: Snapshot, until: date | None = None) -> list[DecisionLog]:
        """Reads the Strategist's decision logs, oldest first. A damaged one is set aside."""
        contents = state.read_all(self.files(state, PLAN_LOGS))

        def load(path: str) -> DecisionLog:
            name, text = PurePosixPath(path).name, decode_utf8(contents[path], path)
            try:
                return parse_log(name, text)
            except InputError as error:
                error.where = f"{self.data}/{error.where or name}"
                raise

        logs = state.load_each(contents, load).values()
        return [log for log in logs if until is None or log.date <= until]

    def files(self, state: Snapshot, pattern: str) -> list[str]:
        """Lists the files in the data folder whose lower-case name matches a glob pattern."""
        paths = state.list(self.data)
        return [path for path in paths if fnmatchcase(PurePosixPath(path).name.lower(), pattern)]

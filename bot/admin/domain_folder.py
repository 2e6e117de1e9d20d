"""Reads a domain's strategy, metrics and logs from a folder, for `audit` and `demo`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, tzinfo
from pathlib import Path

from bot.errors import InputError
from bot.rules.history import Counters, History, counters_of
from bot.rules.logs import DecisionLog, is_log_name, parse_log
from bot.rules.metrics import misnamed_files, read_history
from bot.rules.strategy import Strategy, parse_strategy
from bot.text.decode import decode_lines, files_named_in_any_case, read_document

_METRICS = re.compile(r"article-performance.*\.jsonl", re.IGNORECASE)


@dataclass(frozen=True)
class DomainFolder:
    """A domain's strategy, metrics and logs, as an audit needs them."""

    strategy: Strategy
    history: History
    logs: list[DecisionLog]
    set_aside: list[InputError]
    """An error for each log that couldn't be read, and so is missing from `logs`."""


def read_folder(folder: Path) -> DomainFolder:
    """Reads `strategy.md` and `data/`. In a workspace, the state branch's data comes first."""
    path = folder / "strategy.md"
    if not path.is_file():
        remedy = "Name a folder that holds strategy.md, with its metrics in data/."
        if others := files_named_in_any_case(path):  # proposals patch it by its exact name
            remedy = f"Rename {others[0].name} to strategy.md."
        raise InputError("there is no strategy.md here", where=str(folder), remedy=remedy)
    root = folder.resolve().parent.parent
    if folder.resolve().parent.name == "domains" and (root / "countersign.toml").is_file():
        return _from_workspace(root, folder)
    counters = counters_of(folder.resolve().name)
    strategy = parse_strategy(read_document(path).text, str(path), counters)
    return DomainFolder(strategy, _history(folder, UTC, counters), *_logs(folder))


def metric_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("data/*") if _METRICS.fullmatch(path.name))


def log_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("data/*") if is_log_name(path.name))


def _from_workspace(root: Path, folder: Path) -> DomainFolder:
    # Imported here so that auditing a plain folder doesn't pay for settings and the store.
    from bot.settings.load import load_settings
    from bot.workspace.workspace import Workspace

    workspace = Workspace(root, load_settings(root / "countersign.toml"))
    domain = workspace.domain(folder.resolve().name)
    strategy = domain.strategy(workspace.binding)
    if (root / ".git").exists():
        state = workspace.store.read()
        if state.list(domain.data):
            history, logs = domain.history(state), domain.logs(state)
            return DomainFolder(strategy, history, logs, workspace.store.take_set_aside())
    history = _history(folder, workspace.settings.zone, domain.counters)
    return DomainFolder(strategy, history, *_logs(folder))


def _history(folder: Path, zone: tzinfo, counters: Counters) -> History:
    history = read_history(_metrics(folder), zone, counters)
    history.unread.files.extend(misnamed_files(sorted(path.name for path in folder.glob("data/*"))))
    return history


def _metrics(folder: Path) -> Iterator[tuple[str, Iterator[str]]]:
    for path in metric_files(folder):
        with path.open("rb") as stream:
            yield str(path), decode_lines(stream, str(path))


def _logs(folder: Path) -> tuple[list[DecisionLog], list[InputError]]:
    logs, errors = [], []
    for path in log_files(folder):
        try:
            logs.append(parse_log(path.name, read_document(path).text))
        except InputError as error:
            errors.append(error)
    return logs, errors

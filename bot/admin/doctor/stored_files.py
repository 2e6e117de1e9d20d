"""Reads every stored file through the loader that the roles use, and names each that fails."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from functools import partial

from bot.admin.doctor.context import DoctorContext, Findings, failed, from_error, ok, warning
from bot.admin.status.facts import read_cached_strips
from bot.content import queue
from bot.content.observer import sources
from bot.content.observer.snapshot import read_snapshot
from bot.content.queue import parse_draft
from bot.content.stock import Stock
from bot.errors import InputError
from bot.hunter import stored_files as hunter
from bot.proposals import record
from bot.rules.caveats import caveats
from bot.rules.evaluate import evaluate
from bot.schedule import record as records
from bot.store.index import RESTORE
from bot.store.snapshot import Snapshot
from bot.tasks import storage
from bot.workspace.domain import METRICS, Domain
from bot.workspace.orphans import find_orphans, former_domains
from bot.workspace.workspace import Workspace

Reader = Callable[[], object]
_NEVER_EMPTY = re.compile(
    r"domains/[^/]+/data/(article-performance|strategist-|drafts/)[^/]*\.(jsonl|md)"
)


def state_files(exam: DoctorContext) -> Findings:
    """The files of the state branch."""
    state = exam.state
    if not state.commit:
        return
    faults = _faults(exam, _state_readers(exam.workspace, state))
    yield from map(from_error, faults)
    for orphan in find_orphans(exam.workspace, state):
        error = orphan.error()
        yield (failed if orphan.heirs else warning)(f"{error.where}: {error.what}", error.remedy)
    if not faults:
        yield ok("every file on the state branch can be read")
    for domain in exam.workspace.domains():
        with suppress(InputError):  # reported above, or by the check `strategies`
            yield from _left_out_of_verdicts(exam, domain)


def stock_files(exam: DoctorContext) -> Findings:
    for domain in exam.content_domains:
        stock, faults = Stock(exam.workspace.binding, domain.name), []
        for note_id in stock.files:
            try:
                stock.read(note_id)
            except InputError as error:
                faults.append(from_error(error))
        yield from faults
        if stock.files and not faults:
            yield ok(f"every note of {domain.name} can be read")


def _left_out_of_verdicts(exam: DoctorContext, domain: Domain) -> Findings:
    history, today = domain.history(exam.state), exam.workspace.today()
    rules = domain.strategy(exam.workspace.binding).rules
    for note in caveats(history, [evaluate(rule, history, today) for rule in rules]):
        yield warning(f"{domain.name}: {note}", f"Check the metrics in {domain.data}.")


def _faults(exam: DoctorContext, readers: Iterator[Reader]) -> list[InputError]:
    for read in readers:
        try:
            read()
        except InputError as error:
            exam.state.set_aside(error)
    return exam.workspace.store.take_set_aside(only_new=True)


def _state_readers(workspace: Workspace, state: Snapshot) -> Iterator[Reader]:
    index = state.index
    paths = [*state.walk("")]
    state.prefetch(paths)
    for stem in (path.removesuffix(".patch") for path in paths if path.endswith(".patch")):
        yield partial(state.require, stem + (".json" if stem.startswith("hunts/") else ".md"))
    last_runs = [records.record_path(run.id) for run in index.last_runs.values()]
    for path in (
        *index.open.values(),
        *index.listening.values(),
        *index.fixes.values(),
        *last_runs,
    ):
        yield partial(state.require, path)
    # These formats can be empty and still load, though Countersign never leaves one so.
    undecided = [*index.open.values(), *index.fixes.values()]
    patches = {f"{path.rpartition('.')[0]}.patch" for path in undecided}
    for path in paths:
        if path in patches or _NEVER_EMPTY.fullmatch(path):
            yield partial(_require_content, state, path)
    for month in state.folders("runs"):
        yield partial(records.load_runs, state, state.list(f"runs/{month}"))
    yield partial(record.load_all, state)
    yield partial(hunter.read_everything, state)
    yield partial(storage.build_board, state, {})
    yield partial(storage.read_archive, state)
    yield partial(former_domains, state)
    for name in state.folders("domains"):
        yield from _domain_readers(state, Domain(name, workspace.settings))


def _require_content(state: Snapshot, path: str) -> None:
    if not state.require(path):
        raise InputError("this stored file is empty", where=path, remedy=RESTORE)


def _domain_readers(state: Snapshot, domain: Domain) -> Iterator[Reader]:
    yield partial(domain.readable_history, state, domain.files(state, METRICS))
    yield partial(domain.logs, state)
    yield partial(sources.load_followed, state, domain)
    yield partial(read_cached_strips, state, domain)
    yield partial(queue.since, state, domain, date.min)
    snapshots = domain.files(state, "snapshot-*.json")
    yield partial(state.load_each, snapshots, partial(read_snapshot, state))
    for path in state.list(f"{domain.data}/drafts"):
        if path.endswith(".md"):
            yield partial(parse_draft, state.require(path), path, "")

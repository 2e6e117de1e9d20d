"""Lists and cancels the drafts that wait to be published."""

from bot.content import queue
from bot.content.marketer import withdraw_completion
from bot.content.queue import Entry, find_hold
from bot.content.stock import Stock
from bot.errors import InputError
from bot.store.snapshot import Snapshot, Transaction
from bot.workspace.domain import Domain
from bot.workspace.workspace import Workspace


def listing(workspace: Workspace, only: str | None = None) -> list[dict[str, str]]:
    """Returns a row for each waiting draft, as `queue list` shows it."""
    state = workspace.store.read()
    return [
        {
            "id": f"{domain.name}/{entry.id}",
            "status": _status(workspace, state, domain, entry),
            "slot": entry.slot.isoformat(),
            "title": entry.title,
            "edit": workspace.hosting.edit_link(queue.draft_path(domain, entry.id)),
        }
        for domain in workspace.domains(only)
        for entry in queue.waiting(state, domain)
        if entry.status != "cancelled"
    ]


def _status(workspace: Workspace, state: Snapshot, domain: Domain, entry: Entry) -> str:
    """Returns the entry's status, or `held` while its draft or its note forbids publishing."""
    if entry.status != "queued":
        return entry.status
    path = queue.draft_path(domain, entry.id)
    holds = state.load_each([path], lambda path: find_hold(state.require(path), path))
    is_private = Stock(workspace.binding, domain.name).private_among([entry.topic.id])
    return "held" if holds.get(path) or is_private else "queued"


def cancel(workspace: Workspace, typed: str) -> Entry:
    """Cancels the waiting draft named `ID` or `DOMAIN/ID`, and returns its entry."""
    only, _, name = typed.strip().rpartition("/")

    def withdraw(state: Transaction) -> Entry:
        domains = workspace.domains(only or None)
        found = [(d, entry) for d in domains if (entry := queue.find(state, d, name))]
        if len(found) != 1:
            what = f"{len(found)} waiting drafts are named {name!r}"
            raise InputError(what, remedy="Give an id as `countersign queue list` shows it.")
        domain, entry = found[0]
        entry.status = "cancelled"
        queue.save(state, domain, entry)
        if entry.topic.task:
            withdraw_completion(state, entry.topic.task, workspace.now())
        return entry

    return workspace.store.transact("Cancel a draft", withdraw)

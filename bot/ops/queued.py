"""The owner's view of the queue."""

from bot.content import queue
from bot.content.queue import Entry
from bot.errors import InputError
from bot.roles.marketer.backlog import withdraw_completion
from bot.store.snapshot import Transaction
from bot.workspace.workspace import Workspace


def listing(workspace: Workspace, only: str | None = None) -> list[dict[str, str]]:
    state = workspace.store.read()
    return [
        {
            "id": f"{domain.name}/{entry.id}",
            "status": entry.status,
            "slot": entry.slot.isoformat(),
            "title": entry.title,
            "edit": workspace.hosting.edit_link(queue.draft_path(domain, entry.id)),
        }
        for domain in workspace.domains(only)
        for entry in queue.waiting(state, domain)
    ]


def cancel(workspace: Workspace, typed: str) -> Entry:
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

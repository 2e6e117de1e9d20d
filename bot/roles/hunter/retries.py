"""Whether the caps have room for another try. Its job can read the state, but reserve nothing."""

import tempfile
from collections.abc import Collection
from datetime import date
from pathlib import Path

from bot.errors import CountersignError
from bot.forge.github.tokens import Access
from bot.roles.hunter import dollars
from bot.roles.hunter.account import Account
from bot.roles.hunter.night import Night, Setback
from bot.settings.schema import Budget
from bot.store.index import Index
from bot.store.store import Store
from bot.workspace.workspace import Workspace


def refusals(workspace: Workspace, night: Night, keys: Collection[str]) -> dict[str, Setback]:
    """For those of `keys` that may not be tried again."""
    if not keys:
        return {}
    try:
        index, account = _read(workspace, night)
    except CountersignError as error:
        return dict.fromkeys(keys, Setback.of(error))
    return _without_room(index, workspace.settings.budget, workspace.today(), night, account, keys)


def _without_room(
    index: Index, budget: Budget, today: date, night: Night, account: Account, keys: Collection[str]
) -> dict[str, Setback]:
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
        if dollars.try_reserving(index, budget, today, held.usd) < held.usd and key in keys:
            refused[key] = Setback(reason="over-budget", message=message)
    return refused


def _read(workspace: Workspace, night: Night) -> tuple[Index, Account]:
    hosting = workspace.hosting
    if hosting.repository and hosting.app:
        remote = hosting.app.remote(hosting.repository, Access.READ)
    else:
        remote = hosting.state_remote()
    with tempfile.TemporaryDirectory(prefix="countersign-") as folder:
        state = Store(Path(folder, "state"), remote, show_files=False).read()
        return state.index, Account.read(state, night)

"""Releases or drops a fix that is held for the owner's decision."""

import re

from bot.admin.controls import require_human
from bot.errors import InputError, Refused
from bot.fixes import filing, identity
from bot.fixes import record as records
from bot.fixes.access import forge_of, survey
from bot.fixes.record import WHY_GIVEN_UP, Fix
from bot.forge.github.tokens import App
from bot.text import escape
from bot.text.secrets import redact
from bot.workspace.workspace import Workspace


def find(workspace: Workspace, typed: str) -> Fix:
    """Returns the fix with the id that the user typed, as `FIX-0001`, `fix-1` or `1`."""
    number = re.fullmatch(r"(?:fix-?)?([0-9]{1,9})", typed.strip(), re.IGNORECASE)
    fix = records.find(workspace.store.read(), f"FIX-{int(number[1]):04}") if number else None
    if not fix:
        remedy = "`countersign fixes list --all` shows those that there are."
        raise InputError(f"there is no fix {escape.line(typed)!r}", remedy=remedy)
    return fix


def release(workspace: Workspace, typed: str) -> Fix:
    """Opens a held fix's pull request. Raises if the fix stays held or has gone stale."""
    by = require_human(workspace, "release a fix")
    fix = find(workspace, typed)
    if fix.status == "open" and fix.url:
        return fix
    _require_unopened(fix)
    if not (fix.repo.path or workspace.hosting.app or App.from_environment()):
        raise InputError(
            "opening a pull request needs the App, and its key isn't here",
            remedy="Run the workflow Countersign manage from the Actions tab, with `release`.",
        )
    identity.follow_moves(workspace)
    fix = records.reload(workspace.store.read(), fix)
    found = survey(workspace, fix.repo).repo
    if not (fix.repo.path or found.is_same_as(fix.repo)):
        remedy = "List the fix's repository under its new name, or drop the fix."
        raise InputError(
            "this is now the name of another repository", where=found.name, remedy=remedy
        )

    fix = filing.release(workspace, fix, by)
    if fix.status == "open":
        fix = filing.publish(workspace, forge_of(workspace, fix.repo), fix)
    if fix.status == "held":
        hunt = f"`countersign hunt --repo {fix.repo.name}` does that now, and opens it."
        again = "Release it again if that may be pushed too."
        raise Refused(
            f"{fix.id} is still held: {fix.why_held}",
            remedy=again if fix.needs_human else hunt,
            reason=fix.reason,
        )
    if fix.status == "stale":
        raise Refused(f"{fix.id} won't be opened: {WHY_GIVEN_UP[fix.reason]}", reason=fix.reason)
    return fix


def drop(workspace: Workspace, typed: str, why: str | None) -> Fix:
    """Rejects a held fix for good, and stores the owner's reason for the Hunter."""
    fix = find(workspace, typed)
    if fix.status != "dropped":
        fix = filing.drop(workspace, fix, escape.line(redact(why), 1000) if why else None)
    if fix.status != "dropped":
        _require_unopened(fix)
    return fix


def _require_unopened(fix: Fix) -> None:
    if fix.url or not fix.is_undecided:
        remedy = f"Merge or close its pull request: {fix.url}" if fix.status == "open" else ""
        raise Refused(f"{fix.id} is {fix.status}, not held", remedy=remedy, reason="not-held")

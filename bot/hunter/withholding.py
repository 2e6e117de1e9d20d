"""Keeps security findings out of everything that a public workspace shows."""

import json
from collections.abc import Collection
from pathlib import Path

from bot.errors import InputError
from bot.fixes.risks import risks
from bot.fixes.security import is_security_text
from bot.hunter.messages import CandidateFix, Claim, HuntResult
from bot.text.diffs import parse_patch
from bot.workspace.workspace import Workspace

PRIVATE = "private"
"""A folder in `.countersign/` that no workflow uploads."""
_QUOTES_THE_AGENT = ("agent-crashed", "no-verdict")


def mark_security(catch: HuntResult, holed: Collection[str] = ()) -> None:
    """Marks each fix and named bug that may be a security hole. No mark is ever removed.

    `holed` are files with a known hole that is still open. A fix there may mend it in other words.
    """
    for bug in catch.named:
        bug.security = bug.security or is_security_text(f"{bug.title}\n{bug.detail}")
    for fix in catch.fixes:
        fix.security = fix.security or _may_mend_a_hole(fix, holed)
    is_placed = any(f.security for f in catch.fixes) or any(b.security for b in catch.named)
    if not is_placed and _claims_a_hole(catch.claim):  # it may be about any of them
        for fix in catch.fixes:
            fix.security = True
        for bug in catch.named:
            bug.security = True


def withhold(workspace: Workspace, key: str, catch: HuntResult) -> None:
    """Moves the catch's security findings, and words that may tell of them, to this disk alone."""
    mark_security(catch)
    fixes = [fix for fix in catch.fixes if fix.security]
    named = [bug for bug in catch.named if bug.security]
    words = [catch.claim.summary, *(f"{op.reason} {op.fields}" for op in catch.operations)]
    count = len(fixes) + len(named) or catch.claim.security or any(map(is_security_text, words))
    failure = catch.failure
    if failure and (
        count or failure.reason in _QUOTES_THE_AGENT or is_security_text(failure.message)
    ):
        message = (
            f"Its agent failed. A public workspace leaves its words in .countersign/{PRIVATE}."
        )
        catch.failure = failure.model_copy(update={"message": message})
        words.append(failure.message)
    elif not count:
        return

    folder = private_folder(workspace) / f"{workspace.today()}-{key}-{catch.id}"
    folder.mkdir(exist_ok=True)
    notes = [*(f"# {f.title}\n\n{f.bug}\n\n{f.remedy}" for f in fixes), *words]
    notes += [f"# {bug.title}\n\n{bug.path}\n\n{bug.detail}" for bug in named]
    with (folder / "findings.md").open("a", encoding="utf-8", errors="replace") as file:
        file.write("\n\n".join(filter(None, notes)) + "\n")
    for number, fix in enumerate(fixes, 1):
        (folder / f"{number}.patch").write_bytes(fix.patch)
    if count:
        catch.fixes = [fix for fix in catch.fixes if not fix.security]
        catch.named = [bug for bug in catch.named if not bug.security]
        catch.claim.summary, catch.claim.security, catch.operations = "", False, []
        catch.withheld += count


def withhold_if_public(workspace: Workspace, key: str, catch: HuntResult) -> None:
    """For the steps after the hunt: the workspace may have turned public since the plan."""
    has_words = catch.fixes or catch.named or catch.claim.summary
    if has_words and not workspace.visibility.can_keep_secrets:
        withhold(workspace, key, catch)


def keep_transcript(workspace: Workspace, name: str, transcript: object) -> None:
    """An agent may have seen a hole and not reported it, so no transcript is made public."""
    (private_folder(workspace) / f"{name}.json").write_text(json.dumps(transcript, indent=1))


def private_folder(workspace: Workspace) -> Path:
    folder = workspace.home / PRIVATE
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def _claims_a_hole(claim: Claim) -> bool:
    return claim.security or is_security_text(claim.summary)


def _may_mend_a_hole(fix: CandidateFix, holed: Collection[str]) -> bool:
    try:
        changes = parse_patch(fix.patch)
    except InputError:
        changes = []  # it is never pushed, and only its words go further
    return (
        any(change.path in holed for change in changes)
        or "security" in risks(changes)
        or is_security_text(f"{fix.title}\n\n{fix.bug}\n\n{fix.remedy}")
    )

"""Keeps security findings out of everything that a public workspace shows."""

import json
from collections.abc import Collection
from pathlib import Path

from bot.errors import InputError
from bot.fixes.risks import risks
from bot.fixes.security import is_security_text
from bot.hunter.messages import CandidateFix, HuntResult
from bot.hunter.scope import NamedBug
from bot.text.diffs import parse_patch
from bot.workspace.workspace import Workspace

PRIVATE = "private"
"""A folder in `.countersign/` that no workflow uploads."""
_QUOTES_THE_AGENT = ("agent-crashed", "no-verdict")


def mark_security(result: HuntResult, vulnerable_files: Collection[str] = ()) -> None:
    """Marks each fix and named bug that may be about a vulnerability. No mark is ever removed.

    Any fix in `vulnerable_files` is marked, since it may mend a known vulnerability in other words.
    """
    vulnerable_files = {result.moved.get(path, path) for path in vulnerable_files}
    for bug in result.named:
        bug.security = bug.security or is_security_text(f"{bug.title}\n{bug.detail}\n{bug.affects}")
    for fix in result.fixes:
        fix.security = fix.security or _may_fix_vulnerability(fix, vulnerable_files)
    findings: list[CandidateFix | NamedBug] = [*result.fixes, *result.named]
    is_claimed = result.claim.security or is_security_text(result.claim.summary)
    if is_claimed and not any(each.security for each in findings):  # any may be meant
        for each in findings:
            each.security = True


def withhold(workspace: Workspace, key: str, result: HuntResult) -> None:
    """Moves security findings, and text that may reveal them, from `result` to a local folder."""
    mark_security(result)
    fixes = [fix for fix in result.fixes if fix.security]
    named = [bug for bug in result.named if bug.security]
    words = [result.claim.summary, *(f"{op.reason} {op.fields}" for op in result.operations)]
    count = len(fixes) + len(named) or result.claim.security or any(map(is_security_text, words))
    failure = result.failure
    if failure and (
        count or failure.reason in _QUOTES_THE_AGENT or is_security_text(failure.message)
    ):
        message = (
            f"Its agent failed. A public workspace leaves its words in .countersign/{PRIVATE}."
        )
        result.failure = failure.model_copy(update={"message": message})
        words.append(failure.message)
    elif not count:
        return

    folder = _private_folder(workspace) / f"{workspace.today()}-{key}-{result.id}"
    folder.mkdir(exist_ok=True)
    notes = [*(f"# {fix.words}" for fix in fixes), *words]
    notes += [f"# {bug.title}\n\n{bug.notes}" for bug in named]
    with (folder / "findings.md").open("a", encoding="utf-8", errors="replace") as file:
        file.write("\n\n".join(filter(None, notes)) + "\n")
    for number, fix in enumerate(fixes, 1):
        (folder / f"{number}.patch").write_bytes(fix.patch)
    if count:
        result.fixes = [fix for fix in result.fixes if not fix.security]
        result.named = [bug for bug in result.named if not bug.security]
        result.claim.summary, result.claim.security, result.operations = "", False, []
        result.withheld += count


def withhold_if_public(workspace: Workspace, key: str, result: HuntResult) -> None:
    """Withholds security findings if the workspace is public, as it may be since the plan."""
    has_words = result.fixes or result.named or result.claim.summary
    if has_words and not workspace.visibility.is_workspace_private:
        withhold(workspace, key, result)


def keep_transcript(workspace: Workspace, name: str, transcript: object) -> None:
    """Saves a transcript on this machine alone, since it may show an unreported vulnerability."""
    (_private_folder(workspace) / f"{name}.json").write_text(json.dumps(transcript, indent=1))


def _private_folder(workspace: Workspace) -> Path:
    folder = workspace.home / PRIVATE
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def _may_fix_vulnerability(fix: CandidateFix, vulnerable_files: Collection[str]) -> bool:
    try:
        changes = parse_patch(fix.patch)
    except InputError:
        changes = []  # such a patch is never pushed, so only the fix's text matters
    return (
        any(change.path in vulnerable_files for change in changes)
        or "security" in risks(changes)
        or is_security_text(fix.words)
        or bool(fix.opinion and fix.opinion.security)
    )

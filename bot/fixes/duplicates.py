"""Finds the earlier fix that a new one repeats, judging by patches and never by titles."""

import os
from collections.abc import Sequence
from dataclasses import replace

from bot.fixes.proof_result import Doubt
from bot.fixes.record import Fix
from bot.git import Git
from bot.languages import is_test
from bot.text.diffs import FileChange, Line, parse_patch

_MIN_DISTINCTIVE_CHARS = 8  # a shorter line, such as `}` or `return`, is the same all over a file


def find_duplicate(new: Fix, earlier: Sequence[Fix], git: Git | None = None) -> Fix | None:
    """Returns the earlier fix that `new` repeats, or None.

    With `git`, which holds the new fix's base, an earlier fix is followed to where its code has
    moved, and a merged fix that has been undone counts as a rejected one.
    """
    ours = _source_changes(new)
    for other in (fix for fix in earlier if fix.status != "stale"):
        theirs = _source_changes(other)
        if git and other.base != new.base:
            theirs = [_followed(git, change, other.base, new.base, ours) for change in theirs]
        is_better = new.proof.proven and not other.proof.proven
        # While a merged fix is in place, its lines may well hold another bug.
        standing = [
            change
            for change in theirs
            if other.status != "merged" or (git and _is_undone(git, new.base, change, ours))
        ]
        if _normalised(ours) == _normalised(theirs) and (other.is_rejected or not is_better):
            return other
        overlaps = any(_overlap(a, b) for a in ours for b in standing)
        may_replace = is_better and other.status != "merged"
        if overlaps and not may_replace and not _are_different_faults(new, other):
            return other
    return None


def inherited_doubts(new: Fix, earlier: Sequence[Fix]) -> tuple[Doubt, ...]:
    """Returns a doubt if a second opinion disputed the same change, in a fix that went stale.

    Otherwise a change could be filed again and again, until one opinion let it through.
    """
    ours = _normalised(_source_changes(new))
    return tuple(
        Doubt(kind="doubted-before", message=f"A second opinion doubted this change in {fix.id}.")
        for fix in earlier
        if fix.opinion and fix.opinion.judgements and fix.opinion.doubts
        if _normalised(_source_changes(fix)) == ours
    )


def _followed(
    git: Git, change: FileChange, then: str, now: str, ours: Sequence[FileChange]
) -> FileChange:
    """Returns an earlier change at the path that its code has now, if that is one of `ours`."""
    paths = [each.path for each in ours]
    if change.path in paths or change.status == "added":
        return change
    is_known = bool(git.resolve(f"{then}^{{commit}}"))
    is_gone = is_known and not git.resolve(f"{now}:{change.path}")
    if is_gone and (renamed := _renames(git, then, now).get(change.path)):
        return replace(change, path=renamed)
    # Code also moves without its file. Then another file has gained the lines that this one lost.
    removed, added = _distinctive(change.removed), _distinctive(change.added)
    for path in paths:
        if removed and removed <= _lines_of(git, now, path):
            had_them = is_known and removed <= _lines_of(git, then, path)
            if not (had_them or (removed | added) & _lines_of(git, now, change.path)):
                return replace(change, path=path)
    return change


def _renames(git: Git, then: str, now: str) -> dict[str, str]:
    options = ("-r", "-z", "--find-renames", "--diff-filter=R", "--name-status")
    words = os.fsdecode(git.output("diff-tree", *options, then, now)).split("\0")
    return dict(zip(words[1::3], words[2::3], strict=True))


def _is_undone(git: Git, commit: str, change: FileChange, ours: Sequence[FileChange]) -> bool:
    """Whether one of the files that we change has lost a merged change, by revert or by hand."""
    same_file = next((each for each in ours if each.path == change.path), None)
    if not same_file or same_file.old_blob == change.old_blob:
        return bool(same_file)
    lines = _lines_of(git, commit, change.path)
    removed = _distinctive(change.removed)
    added = _distinctive(change.added) - removed
    is_in_place = added and (added <= lines or added & _distinctive(same_file.removed))
    return removed <= lines and not is_in_place


def _lines_of(git: Git, commit: str, path: str) -> set[str]:
    text = (git.read(commit, path) or b"").decode(errors="replace")
    return {_without_spaces(line) for line in text.split("\n")}


def _source_changes(fix: Fix) -> list[FileChange]:
    """Returns the fix's changes without its tests, which are written differently each night."""
    changes = parse_patch(fix.patch)
    return [change for change in changes if not is_test(change.path)] or changes


def _normalised(changes: Sequence[FileChange]) -> set[tuple[str, ...]]:
    def text(lines: Sequence[Line]) -> str:
        return _without_spaces("".join(line.text for line in lines))

    return {(change.path, text(change.removed), text(change.added)) for change in changes}


def _overlap(one: FileChange, other: FileChange) -> bool:
    if one.path != other.path:
        return False
    if one.old_blob == other.old_blob:
        return bool(_touched_lines(one) & _touched_lines(other))
    # The file has changed between the two fixes, so its line numbers have moved.
    return bool(_distinctive(one.removed or one.added) & _distinctive(other.removed or other.added))


def _touched_lines(change: FileChange) -> set[int]:
    """Returns the numbers of the lines that a change replaces, or inserts between."""
    removed = {line.number for line in change.removed}
    added = {line.number for line in change.added}
    inserted = {number for number in added if not removed & {number, number + 1}}
    return removed | inserted | {number + 1 for number in inserted}


def _distinctive(lines: Sequence[Line]) -> set[str]:
    texts = (_without_spaces(line.text) for line in lines)
    return {text for text in texts if len(text) >= _MIN_DISTINCTIVE_CHARS}


def _are_different_faults(one: Fix, other: Fix) -> bool:
    """Whether two fixes turn different existing tests green. New tests can have any name."""
    ours, theirs = set(one.proof.known_tests), set(other.proof.known_tests)
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def _without_spaces(text: str) -> str:
    return "".join(text.split())

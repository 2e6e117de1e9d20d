"""Whether a fix has been filed before. Its title plays no part. No I/O."""

from collections.abc import Sequence

from bot.fixes.record import Fix
from bot.text.diffs import FileChange, Line, is_test, parse_patch

_TELLING = 8  # a shorter line, such as `}` or `return`, is the same all over a file


def twin_of(new: Fix, earlier: Sequence[Fix]) -> Fix | None:
    ours = _source(new)
    for other in (fix for fix in earlier if fix.status != "stale"):
        theirs = _source(other)
        is_better = new.proof.proven and not other.proof.proven
        if _normalised(ours) == _normalised(theirs) and not (is_better and not other.is_rejected):
            return other
        if is_better:
            continue
        # Once a fix is merged, its lines may well hold another bug.
        overlaps = other.status != "merged" and any(_overlap(a, b) for a in ours for b in theirs)
        if overlaps and not _are_different_faults(new, other):
            return other
    return None


def _source(fix: Fix) -> list[FileChange]:
    """The same fix comes with a differently written test each night."""
    changes = parse_patch(fix.patch)
    return [change for change in changes if not is_test(change.path)] or changes


def _normalised(changes: Sequence[FileChange]) -> set[tuple[str, ...]]:
    def text(lines: Sequence[Line]) -> str:
        return _squeezed("".join(line.text for line in lines))

    return {(change.path, text(change.removed), text(change.added)) for change in changes}


def _overlap(one: FileChange, other: FileChange) -> bool:
    if one.path != other.path:
        return False
    if one.old_blob == other.old_blob:
        return bool(_places(one) & _places(other))
    return bool(_landmarks(one) & _landmarks(other))  # the file has changed, so numbers have moved


def _places(change: FileChange) -> set[int]:
    """The lines that it replaces; where it only inserts, the lines on either side."""
    removed = {line.number for line in change.removed}
    inserted = {
        line.number for line in change.added if not removed & {line.number, line.number + 1}
    }
    return removed | inserted | {number + 1 for number in inserted}


def _landmarks(change: FileChange) -> set[str]:
    lines = (_squeezed(line.text) for line in change.removed or change.added)
    return {line for line in lines if len(line) >= _TELLING}


def _are_different_faults(one: Fix, other: Fix) -> bool:
    """Only tests that the repository had already can show that; new ones are named at will."""
    ours, theirs = set(one.proof.known_tests), set(other.proof.known_tests)
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def _squeezed(text: str) -> str:
    return "".join(text.split())

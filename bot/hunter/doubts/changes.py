"""Cuts an edit into the smallest changes that can be undone one at a time."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from bot.hunter.proof.split_patch import Edit
from bot.languages.syntax import Node

_SEQUENCES = ("block", "table")
_OPENED = (*_SEQUENCES, "arguments", "parameters")


@dataclass(frozen=True, eq=False)
class Change:
    """Old code that a patch replaces with new code. With neither, it is the whole file."""

    edit: Edit
    old: tuple[Node, ...] = ()
    new: tuple[Node, ...] = ()
    neighbour: Node | None = None
    """For a deletion, a statement or row of the new code that stands next to its place."""
    is_after_neighbour: bool = False

    @property
    def node(self) -> Node | None:
        """The place of the change in the new code."""
        return self.new[0] if self.new else self.neighbour

    @property
    def owner(self) -> str:
        """The name of the function or class that the change is in or is to."""
        around = [*(self.new or self.old)[:1], *(self.node.ancestors() if self.node else ())]
        names = (function_name(node) if node.kind == "function" else node.name for node in around)
        return next(filter(None, names), "")

    @property
    def where(self) -> str:
        if not self.node:
            return self.edit.path
        verb = "adds" if not self.old else "removes" if not self.new else "now has"
        return f"{place(self.edit, self.node)} {verb} {quote((self.new or self.old)[0])}"

    @cached_property
    def tokens(self) -> tuple[Counter[str], Counter[str]]:
        """The words and signs that the change takes away, and those that it brings."""
        old, new = (
            Counter(leaf.value for node in side for leaf in node.walk() if leaf.value)
            for side in (self.old, self.new)
        )
        return old - new, new - old

    def splice(self) -> tuple[int, int, str]:
        """Returns the span of the new text, and what to put there, to undo the change."""
        text, node = self.edit.new or "", self.node
        assert node
        in_table = node.parent is not None and node.parent.kind == "table"
        is_flow = in_table and node.parent is not None and node.parent.starts_with(r"[\[({]")
        old = (self.edit.old or "")[self.old[0].span[0] : self.old[-1].span[1]] if self.old else ""
        start, end = node.span[0], (self.new[-1] if self.new else node).span[1]
        if not self.new:
            lead = text[text.rfind("\n", 0, start) + 1 : start]
            gap = ", " if is_flow else f"\n{lead}" if not lead.strip() else "; "
            return (end, end, gap + old) if self.is_after_neighbour else (start, start, old + gap)
        if self.old:
            return start, end, old
        if in_table:
            comma = re.match(r"\s*,", text[end:])
            if not comma and (before := re.search(r",\s*\Z", text[:start])):
                return before.start(), end, ""
            return start, end + (comma.end() if comma else 0), ""
        return start, end, self.edit.syntax.no_op if self.edit.syntax else ""


def function_name(function: Node) -> str:
    """Returns a function's name, or the name that it is assigned to."""
    holder = function.parent
    is_held = holder and holder.kind in ("assign", "pair")
    return function.name or (holder.parts[0].text if holder and is_held else "")


def place(edit: Edit, node: Node) -> str:
    return f"{edit.path}:{node.line}"


def quote(node: Node) -> str:
    """Returns the first line of some code, in backticks."""
    return f"`{node.text.strip().partition(chr(10))[0][:80]}`"


def find_changes(edit: Edit) -> list[Change]:
    """Returns an edit's changes. One to comments, layout or types alone has none."""
    old, new = edit.old_tree, edit.new_tree
    if old and new and old.shape == new.shape:
        return []
    if edit.old is None or edit.new is None or not (old and new and old.parts and new.parts):
        return [Change(edit)]
    return list(_compare(edit, old, new))


def undo(changes: Sequence[Change]) -> dict[str, str | None]:
    """Returns the text that each file has with the patch, but without `changes`."""
    files: dict[str, str | None] = {}
    for edit in {change.edit.path: change.edit for change in changes}.values():
        own = [change for change in changes if change.edit is edit]
        is_whole = any(not change.node for change in own)
        files[edit.path] = edit.old if is_whole else spliced(edit, [c.splice() for c in own])
    return files


def spliced(edit: Edit, splices: Sequence[tuple[int, int, str]]) -> str:
    """Returns an edit's new text with spans replaced. A span inside another is left out."""
    text, pieces, done = edit.new or "", [], 0
    for start, end, replacement in sorted(splices, key=lambda s: (s[0], s[0] != s[1], -s[1])):
        if start >= done:
            pieces += [text[done:start], replacement]
            done = end
    return "".join([*pieces, text[done:]])


def _compare(edit: Edit, old: Node, new: Node) -> Iterator[Change]:
    if old.shape == new.shape:
        return
    is_alike = old.kind == new.kind and old.value == new.value and old.parts and new.parts
    if is_alike and old.kind in _SEQUENCES:
        yield from _compare_sequences(edit, old.parts, new.parts)
    elif is_alike and len(old.parts) == len(new.parts) and _can_be_opened(old, new):
        for before, after in zip(old.parts, new.parts, strict=True):
            yield from _compare(edit, before, after)
    elif (
        is_alike and old.name and old.name == new.name and old.parts[-1].kind == new.parts[-1].kind
    ):
        # A definition whose head has another form, as with a new decorator.
        yield Change(edit, (old,), (new,))
        yield from _compare(edit, old.parts[-1], new.parts[-1])
    else:
        yield Change(edit, (old,), (new,))
        if is_alike and old.kind == "operation" and len(old.parts) == len(new.parts):
            # A comparison may need its new operator, and not its new limit.
            changed = [
                (a, b) for a, b in zip(old.parts, new.parts, strict=True) if a.shape != b.shape
            ]
            numbers = [(a, b) for a, b in changed if a.kind == b.kind == "number"]
            yield from (Change(edit, (a,), (b,)) for a, b in numbers if len(changed) > 1)


def _can_be_opened(old: Node, new: Node) -> bool:
    """Whether two nodes' parts correspond, so that each part's change stands on its own."""
    if old.kind == "operation" or any(
        a.kind == "token" and a.shape != b.shape for a, b in zip(old.parts, new.parts, strict=True)
    ):
        return False
    return old.kind == "pair" or any(node.kind in _OPENED for node in new.walk())


def _compare_sequences(edit: Edit, old: Sequence[Node], new: Sequence[Node]) -> Iterator[Change]:
    before, after = ([node.shape for node in side] for side in (old, new))
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    for tag, i, i_end, j, j_end in matcher.get_opcodes():
        if tag == "equal":
            continue
        for a, b in [*_pairs(old, new, range(i, i_end), range(j, j_end)), (i_end, j_end)]:
            gone, come = tuple(old[i:a]), tuple(new[j:b])
            if gone and come:
                yield Change(edit, gone, come)
            if len(come) > 1 or not gone:
                yield from (Change(edit, (), (node,)) for node in come)
            for node in (node for node in gone if node.name or not come):
                yield Change(edit, (node,), (), new[min(j, len(new) - 1)], j >= len(new))
            if a < i_end:
                yield from _compare(edit, old[a], new[b])
            i, j = a + 1, b + 1


def _pairs(
    old: Sequence[Node], new: Sequence[Node], gone: range, come: range
) -> Iterator[tuple[int, int]]:
    """Yields, in order, the places of the old and new nodes that are versions of each other."""
    for i in gone:
        likeness = {j: _likeness(old[i], new[j]) for j in come[:50]}
        best = max(likeness, key=likeness.__getitem__, default=None)
        if best is not None and likeness[best] >= 0.5:
            yield i, best
            come = range(best + 1, come.stop)


def _likeness(old: Node, new: Node) -> float:
    if old.name or new.name or old.kind != new.kind:
        return 2.0 if old.name == new.name != "" else 0
    before, after = (re.findall(r"\w+|\S", node.text[:600]) for node in (old, new))
    return SequenceMatcher(None, before, after, autojunk=False).ratio()

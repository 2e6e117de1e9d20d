"""Finds the parts of a patch that its tests don't need, by undoing each and running them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from bot.fixes.proof_result import Doubt
from bot.hunter.doubts.changes import Change, undo
from bot.hunter.doubts.evidence import Experiments, Reading, added_nodes
from bot.hunter.doubts.kinds import doubt
from bot.hunter.proof.split_patch import Edit
from bot.languages import is_test
from bot.languages.changed_tests import bound_names
from bot.languages.syntax import Node

_MOST_RUNS = 8
_DOCUMENT = re.compile(
    r"""(?ix) \.(md|mdx|rst|adoc|pyi|d\.[cm]?ts)$
    | (^|/)(docs?|man|changelog\.d|changes|news(fragments)?|release.?notes|\.changeset)/
      .* (?<!\.py)$
    | (^|/)(readme|change(s|log)|history|news|authors|contributors|release.?notes)(\.txt)?$"""
)
_VERSION = re.compile(r"(?i)(?<![a-z])version(?![a-z])\W*v?\d+\.\d+[\w.+-]*\W*$")


def find_unneeded(reading: Reading, experiments: Experiments) -> Iterator[Doubt]:
    """Yields a doubt for each change without which the whole suite still passes."""
    groups = group_changes(reading)
    spare: list[Sequence[Change]] = []
    needed: list[Change] = []
    runs = _MOST_RUNS
    # Whole functions and files come first, so that every one is tried before the runs are used up.
    if len(groups) > runs:
        yield doubt("not-examined", f"the patch changes {len(groups)} functions or files")
        return
    finer: list[Change] = []
    for group in groups:
        is_all = len(groups) == 1 and len(group) == len(reading.changes)
        runs -= not is_all
        if not is_all and experiments.passes_with(undo(group)):
            spare.append(group)
        else:
            (finer if len(group) > 1 else needed).extend(group)
    for number, change in enumerate(finer):
        if number < runs and experiments.passes_with(undo([change])):
            spare.append([change])
        else:
            needed.append(change)

    spare = [left for part in spare if (left := [c for c in part if not _repeats(c, needed)])]
    # An old test, or a new one that was never red, may need what the deciding tests don't.
    for part in spare[:2]:
        if not experiments.only or experiments.all_pass_with(undo(part)):
            is_new_file = part[0].edit.old is None
            yield doubt("scratch-file" if is_new_file else "unneeded-change", part[0].where)
            return
    if spare[2:]:
        yield doubt("unneeded-change", spare[2][0].where)


def group_changes(reading: Reading) -> list[list[Change]]:
    """Returns the changes that must be needed, grouped by function, setting or file."""
    groups = defaultdict(list)
    changes = [change for change in reading.changes if not is_remark(change)]
    for change in changes:
        if not (_serves_another(change, changes) or _only_names_a_value(change)):
            groups[change.edit.path, change.owner or id(change)].append(change)
    strays = [Change(edit) for edit in reading.patch.tests if _is_stray(edit, reading)]
    return [*groups.values(), *([strays] if strays else [])]


def is_remark(change: Change) -> bool:
    """Whether a change is to docs, a version, an import or an error's wording."""
    edit, nodes = change.edit, (*change.old, *change.new)
    lines = [line for line in (*edit.added, *edit.removed) if line.strip()]
    if _DOCUMENT.search(edit.path) or (edit.old and all(map(_VERSION.search, lines))):
        return True
    if not (nodes and edit.syntax):
        return False
    statements = [next(n for n in (node, *node.ancestors()) if _is_statement(n)) for node in nodes]
    if all(n.starts_with(edit.syntax.imports) or _VERSION.search(n.text) for n in statements):
        return True
    if all(node.kind == "comment" for node in nodes):
        return True
    is_message = all(node.kind in ("string", "template") for node in nodes)
    return is_message and all(statement.kind == "throw" for statement in statements)


def _is_statement(node: Node) -> bool:
    return node.parent is None or node.parent.kind == "block"


def _serves_another(change: Change, changes: Sequence[Change]) -> bool:
    """Whether a change only defines a name that another uses, or drops one that another drops."""
    if change.old and change.new:
        return False
    side = "new" if change.new else "old"
    nodes = getattr(change, side)
    names = {name for node in nodes for name in bound_names(node)}
    is_definition = all(node.name or not node.enclosing("function") for node in nodes)
    if change.new and names & (change.edit.old_tree.names if change.edit.old_tree else set()):
        return False
    users = (n for other in changes if other is not change for n in getattr(other, side))
    is_used = any(names & {leaf.value for leaf in user.walk()} for user in users)
    return is_used and (is_definition or all(n.kind in ("statement", "assign") for n in nodes))


def _only_names_a_value(change: Change) -> bool:
    """Whether a change replaces an expression with a new variable that holds that expression."""
    old, new = ("".join(node.text for node in side) for side in (change.old, change.new))
    for assignment in added_nodes(change.edit, "assign") if old else ():
        name, value = assignment.parts[0].text, assignment.parts[-1].text
        pieces = re.split(rf"\b{re.escape(name)}\b", new)
        if any(form.join(pieces).split() == old.split() for form in (value, f"({value})")):
            return True
    return False


def _repeats(change: Change, needed: Sequence[Change]) -> bool:
    """Whether a change makes the same edit as a needed one, as in a sibling branch."""
    for other in (other for other in needed if change.node and other.node):
        shared = sum((a & b).total() for a, b in zip(change.tokens, other.tokens, strict=True))
        size = max(sum(side.total() for side in each.tokens) for each in (change, other))
        if size and shared / size >= 0.6:
            return True
    return False


def _is_stray(edit: Edit, reading: Reading) -> bool:
    """Whether a new file among the tests is no test by its name, and no test names it."""
    path = PurePosixPath(edit.path)
    if edit.old is not None or path.stem in ("__init__", "conftest") or path.name[0] == ".":
        return False
    if is_test(path.name) or any(edit is home for home, _ in reading.tests):
        return False
    return not any(path.stem in (e.new or "") for e in reading.patch.tests if e is not edit)

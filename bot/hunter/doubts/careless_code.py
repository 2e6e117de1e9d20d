"""Finds, by parsing a fix, swallowed errors, lost validation, debug output and broken files."""

import ast
import json
import re
import tomllib
import warnings
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from bot.fixes.proof_result import Doubt
from bot.hunter.doubts.changes import place, quote
from bot.hunter.doubts.evidence import Reading, added_nodes, removed_nodes
from bot.hunter.doubts.kinds import doubt
from bot.hunter.proof.split_patch import Edit
from bot.languages.syntax import Node, Syntax

# These are stricter than the grammars, which accept a bad indent or a trailing comma.
_PARSERS: dict[str, Callable[[str], object]] = {
    ".py": ast.parse,
    ".json": json.loads,
    ".toml": tomllib.loads,
}
_LOGS = r"(self\.|this\.)?_?(log|console|print|warn|debug)"
_READS_OUTPUT = re.compile(r"(?i)capsys|capfd|std(out|err)|console|output|// Output")


def find_careless_code(reading: Reading) -> Iterator[Doubt]:
    for edit in (*reading.patch.fix, *reading.patch.tests):
        is_data = edit in reading.patch.tests and edit.old is None  # It may be bad on purpose.
        if not is_data and _parses(edit, is_new=False) and not _parses(edit, is_new=True):
            yield doubt("does-not-parse", edit.path)
    tests_read_output = any(_READS_OUTPUT.search(node.text) for _, node in reading.tests)
    for edit in reading.patch.fix:
        if syntax := edit.syntax:
            for node in _swallowed_errors(edit, syntax):
                yield doubt("error-swallowed", f"{place(edit, node)} has {quote(node)}")
            for node in [] if tests_read_output else _debug_output(edit, syntax):
                yield doubt("debug-output", f"{place(edit, node)} has {quote(node)}")
    for edit, node in _lost_checks(reading):
        yield doubt("validation-removed", f"{place(edit, node)} had {quote(node)}")


def _parses(edit: Edit, *, is_new: bool) -> bool:
    text, tree = (edit.new, edit.new_tree) if is_new else (edit.old, edit.old_tree)
    if text is None:
        return True
    if not (parser := _PARSERS.get(PurePosixPath(edit.path).suffix)):
        return tree is not None or edit.syntax is None
    try:
        with warnings.catch_warnings(action="ignore"):
            parser(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _swallowed_errors(edit: Edit, syntax: Syntax) -> list[Node]:
    def swallows(node: Node) -> bool:
        return (
            _drops_error(node, syntax)
            if node.kind == "catch"
            else node.starts_with(syntax.swallows)
        )

    kinds = ("catch", "call", "assign")
    added, removed = ([*filter(swallows, f(edit, *kinds))] for f in (added_nodes, removed_nodes))
    was_broad = any(node.starts_with(syntax.catches_all) for node in removed)
    widened = [node for node in added if node.starts_with(syntax.catches_all) and not was_broad]
    return added[len(removed) :] or widened


def _drops_error(handler: Node, syntax: Syntax) -> bool:
    """Whether a handler neither passes its error on, nor has an answer to one particular error."""
    *head, body = handler.parts
    if any(node.kind == "throw" for node in body.walk()):
        return False
    acts = [statement for statement in body.parts if not statement.starts_with(_LOGS)]
    if head and any(head[-1].text.split()[-1] in statement.names for statement in acts):
        return False
    does_nothing = all(s.starts_with(r"(pass|continue|\.\.\.|return(\ None)?)$") for s in acts)
    return does_nothing or handler.starts_with(syntax.catches_all)


def _debug_output(edit: Edit, syntax: Syntax) -> list[Node]:
    """Returns the new prints in a file that had none, and so isn't one that talks to its user."""

    def prints(tree: Node | None) -> list[Node]:
        nodes = (n for n in (tree.walk() if tree else ()) if n.parent and n.parent.kind == "block")
        return [node for node in nodes if node.starts_with(syntax.debug_output)]

    return [] if prints(edit.old_tree) else prints(edit.new_tree)


def _lost_checks(reading: Reading) -> Iterator[tuple[Edit, Node]]:
    """Yields the old code that rejected input, if the fix as a whole rejects in fewer ways."""
    lost: list[tuple[Edit, Node]] = []
    balance = 0
    for edit in reading.patch.fix:
        if edit.syntax and edit.old_tree and edit.new_tree:
            old, new = (_checks(tree, edit.syntax) for tree in (edit.old_tree, edit.new_tree))
            balance += sum(new.values()) - sum(old.values())
            kept = {_guard(node).shape for node in new}
            lost += [(edit, _guard(node)) for node in old if _guard(node).shape not in kept]
    return iter(lost[:1] if balance < 0 else [])


def _checks(tree: Node, syntax: Syntax) -> dict[Node, int]:
    """Returns each statement that rejects input, with the number of conditions that lead to it."""
    statements = [
        n for n in tree.walk() if n.kind == "throw" or (n.parent and n.parent.kind == "block")
    ]
    checks = [node for node in statements if node.starts_with(syntax.rejects)]
    # A call that is made for no result, to a function that rejects, is a check too.
    checkers = {owner.name for node in checks if (owner := node.enclosing("function"))} - {""}
    for node in statements:
        called = re.match(r"(?:\w+\.)*(\w+)\(", node.text)
        if called and (called[1] in checkers or re.match("_?(validate|check|ensure)", called[1])):
            checks.append(node)
    return {node: _conditions(_guard(node)) for node in checks}


def _guard(check: Node) -> Node:
    around = check.enclosing("if", "function", "loop", "catch")
    return around if around and around.kind == "if" else check


def _conditions(guard: Node) -> int:
    condition = guard.part("condition") if guard.kind == "if" else None
    if not condition:
        return 1
    if condition.kind == "constant":
        return 0
    return 1 + sum(node.value in ("or", "||") for node in condition.walk() if node.kind == "token")

"""Finds, by parsing, a fix that compares its input with the very values that its test passes."""

import re
from collections.abc import Iterator, Mapping

from bot.fixes.proof_result import Doubt
from bot.hunter.doubts.changes import place, quote
from bot.hunter.doubts.evidence import Reading, added_nodes
from bot.hunter.doubts.kinds import doubt
from bot.hunter.proof.split_patch import Edit
from bot.languages.syntax import Node

_LITERALS = ("string", "number")
_EQUALS = {"==", "===", "!=", "!==", "in", "not in", "is"}
_MATCHES = (
    r"(?i)starts_?with|ends_?with|includes|has|contains|indexOf|get|replace(All)?|equals?|isclose"
)
_EDGE = re.compile(r"[012](\.0)?|\W?|\\\w|(\\[rn])+|__\w+__|[A-Z]+_[A-Z_]+")
_DISTINCTIVE = re.compile(r"(?s)\d*[1-9]\.\d+|\d{3,}|(?!\d+$)(?=.*[^a-zA-Z_]).{4,}")


def find_special_cases(reading: Reading) -> Iterator[Doubt]:
    tests = [node for _, node in (*reading.tests, *reading.added_tests)]
    used = {n.value for test in tests for n in test.walk() if n.kind in _LITERALS}
    inputs = {n.value for test in tests for n in test.walk() if _is_input(n)}
    constants = {name: value for edit in reading.patch.fix for name, value in _new_constants(edit)}
    for edit in (edit for edit in reading.patch.fix if edit.syntax and edit.old_tree):
        assert edit.old_tree
        known = _literals(edit.old_tree, {})
        for node in added_nodes(edit, "operation", "call", "index", "case"):
            if not (compared := _compared_values(node, constants)):
                continue
            branch = node if node.kind == "case" else node.enclosing("if", "choice", "function")
            condition = branch and branch.kind != "function" and branch.part("condition")
            # The values that one condition asks for together may be telling where each is not.
            parts = condition.walk() if condition else ()
            together = compared.union(*(_compared_values(part, constants) for part in parts))
            telling = {value for value in compared & inputs if not _EDGE.fullmatch(value)}
            if condition and re.search(r"\band\b|&&", condition.text) and len(together) > 1:
                telling |= compared & inputs - {"", "0"}  # as in `a.month == 1 and b.month == 2`
            answers = _answers(node, branch, constants)
            is_answered = bool(answers) and answers <= used | {"constant"}
            if _is_special(telling - known, together, inputs, is_answered) and not (
                _extends_a_list(node, edit) and not any(map(_DISTINCTIVE.fullmatch, telling))
            ):
                yield doubt("special-case", f"{place(edit, node)} has {quote(node)}")
                return


def _is_special(telling: set[str], together: set[str], inputs: set[str], is_answered: bool) -> bool:
    """Whether a comparison picks out the test's input, and not an edge or a class of inputs."""
    if len(together - inputs) > len(together & inputs):
        return False
    if any(map(_DISTINCTIVE.fullmatch, telling)):
        return True
    several = len(together & inputs) > 1 and bool(together & inputs - {"", "0"})
    return (is_answered and (bool(telling) or several)) or (several and bool(telling))


def _is_input(node: Node) -> bool:
    """Whether a node is a literal that a test passes to some code, or keeps in a name or a row."""
    if node.kind not in _LITERALS:
        return False
    holder = node.enclosing("arguments", "table", "assign", "block")
    return holder is not None and holder.kind != "block"


def _new_constants(edit: Edit) -> Iterator[tuple[str, Node]]:
    old_names = edit.old_tree.names if edit.old_tree else set()
    for node in added_nodes(edit, "assign"):
        name = next((part.value for part in node.parts if part.kind == "name"), None)
        if (
            name
            and name not in old_names
            and not node.parts[-1].names - {"Map", "Set", "frozenset"}
        ):
            yield name, node.parts[-1]


def _literals(node: Node, constants: Mapping[str, Node]) -> set[str]:
    """Returns the literals in some code, and in the constants that it names."""
    named = [constants[name] for name in node.names & constants.keys()]
    return {n.value for root in (node, *named) for n in root.walk() if n.kind in _LITERALS}


def _keys(node: Node, constants: Mapping[str, Node]) -> set[str]:
    """Returns the values that a literal, a table or a constant can match."""
    if node.kind == "member":
        node = node.parts[0]
    node = constants.get(node.value, node) if node.kind == "name" else node
    if node.names - {"Map", "Set", "frozenset"}:
        return set()
    keys = [pair.parts[0] for pair in node.walk() if pair.kind == "pair"] or [node]
    return {n.value for key in keys for n in key.walk() if n.kind in (*_LITERALS, "property")}


def _compared_values(node: Node, constants: Mapping[str, Node]) -> set[str]:
    """Returns the fixed values that a node compares some input with, or looks it up among."""
    sides: tuple[Node, ...] = ()
    if node.kind == "operation" and any(
        p.value in _EQUALS for p in node.parts if p.kind == "token"
    ):
        sides = tuple(part for part in node.parts if part.kind != "token")
    elif node.kind == "case":
        return _keys(next(part for part in node.parts if part.kind != "token"), constants)
    elif node.kind == "index" and node.parts[-1].names:
        sides = node.parts[:1]
    elif node.kind == "call" and (callee := node.parts[0]).kind == "member":
        method = callee.parts[-1].value
        if re.fullmatch(_MATCHES, method):
            sides = (callee.parts[0], *node.parts[-1].parts[: method != "get"])
    # What is computed from the input, as by `n % 100` or `typeof n`, is a class of inputs.
    if any(side.kind == "operation" and "%" in side.text for side in sides):
        return set()
    if any(side.starts_with("typeof") for side in sides):
        return set()
    return {value for side in sides for value in _keys(side, constants)}


def _answers(node: Node, branch: Node | None, constants: Mapping[str, Node]) -> set[str]:
    """Returns the fixed values that a comparison leads to. `constant` stands for true or false."""
    tables = [constants[name] for name in node.names & constants.keys()]
    values = [pair.parts[-1] for table in tables for pair in table.walk() if pair.kind == "pair"]
    if not values and branch and branch.kind != "function":
        body = branch.part("consequence") or branch.parts[-1 if branch.kind == "case" else 0]
        last = body.parts[-1] if body.kind in ("block", "body") and body.parts else body
        values = [] if last.kind == "throw" else [last]
    elif (
        not values and node.enclosing("return") and node.parent and node.parent.kind == "operation"
    ):
        return {"constant"}  # It decides the result outright, as in `return n == 1900 or ...`.
    answers: set[str] = set()
    for value in values:
        target = value.parts[0].parts[:1] if value.kind == "statement" else ()
        if not value.names - constants.keys() - {name.value for name in target}:
            answers |= _literals(value, constants) or {"constant"}
    return answers


def _extends_a_list(node: Node, edit: Edit) -> bool:
    """Whether the old function already compared the same name with other fixed words."""
    function = node.enclosing("function")
    for old in edit.old_tree.walk() if edit.old_tree else ():
        if old.kind == node.kind and (old.names & node.names or old.kind == "case"):
            home = old.enclosing("function")
            is_here = home and function and home.name == function.name
            if is_here and any(not _EDGE.fullmatch(v) for v in _compared_values(old, {})):
                return True
    return False

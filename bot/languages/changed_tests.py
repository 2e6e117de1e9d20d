"""Checks, by syntax trees, that a changed test file keeps each old test as strong as it was.

The old tree must fit inside the new one. Tables may gain rows, and blocks may gain statements that
can't reach the old statements around them.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from bot.languages.syntax import Node, Syntax, parse

_SCOPES = ("function", "class")
_SWITCHES_OFF = re.compile(r"(?i)skip|only|todo|xfail|ignore|disabled?|pending")
_EMPTIES = re.compile(r"\.(clear|pop|shift|splice|remove|truncate)\(")
_COUNTS_ASSERTIONS = r"\w+\.(plan|assertions)\(\d+\)"
_NAMES_A_TEST = r"(\w+\.)?(it|test|describe|context|suite|Run)\("


def keeps_tests(syntax: Syntax | None, path: str, old: str, new: str) -> bool:
    """Whether the new text of a test file, or of its data, only adds to the old text."""
    before, after = (syntax and parse(syntax, path, text) for text in (old, new))
    if syntax and before and after:
        return _Comparison(syntax, new).extends(before, after)
    is_code = syntax is not None and "function" in syntax.kinds
    return not is_code and "\0" not in old and _keeps_lines(old, new)


def _keeps_lines(old: str, new: str) -> bool:
    kept, lines = (
        (line.rstrip().removesuffix(",") for line in text.splitlines() if line.strip())
        for text in (old, new)
    )
    return all(line in lines for line in kept)  # Each search goes on from where the last ended.


@dataclass(frozen=True)
class _Comparison:
    syntax: Syntax
    new_text: str

    def extends(self, old: Node, new: Node) -> bool:
        """Whether `new` is the code `old`, unchanged or with more cases, tests or assertions."""
        if old.shape == new.shape:
            return True
        if old.kind != new.kind or old.value != new.value:
            return self._is_relabelled(old, new)
        if old.kind == "block":
            return self._keeps_statements(old, new)
        if old.kind == "table" and self._keeps_rows(old, new):
            return True
        if old.kind in ("parameters", "fields"):
            return not Counter(p.shape for p in old.parts) - Counter(p.shape for p in new.parts)
        parts = new.parts
        if old.kind == "arguments" and len(parts) == len(old.parts) + 1:
            parts = tuple(part for part in parts if not part.starts_with("match="))
        return len(old.parts) == len(parts) and all(map(self.extends, old.parts, parts))

    def _is_relabelled(self, old: Node, new: Node) -> bool:
        """Whether the change is only to a test's name, or raises its count of assertions."""
        owner = old.parent
        if not owner or not new.parent:
            return False
        if owner.kind == "function" and owner.name == old.value and new.parent.name == new.value:
            is_test = all(_is(self.syntax.test_name, each.value) for each in (old, new))
            # A new name that is taken would replace another test.
            return is_test and len(re.findall(rf"\b{re.escape(new.value)}\b", self.new_text)) == 1
        if owner.kind != "arguments" or owner.parts[0] is not old or not owner.parent:
            return False
        if owner.parent.starts_with(_COUNTS_ASSERTIONS):
            return new.value.isdecimal() and int(new.value) > int(old.value)
        return owner.parts[-1].kind == "function" and owner.parent.starts_with(_NAMES_A_TEST)

    def _keeps_rows(self, old: Node, new: Node) -> bool:
        """Whether a table keeps each of its rows, in any order, and gains only further cases."""
        lost, added = _unmatched(old.parts, new.parts), _unmatched(new.parts, old.parts)
        for row in lost:
            if not (grown := next((each for each in added if self.extends(row, each)), None)):
                return False
            added.remove(grown)
        keys = {row.parts[0].value or row.parts[0].text for row in old.parts if row.kind == "pair"}
        for key in (row.parts[0].value or row.parts[0].text for row in added if row.kind == "pair"):
            if key in keys or _SWITCHES_OFF.fullmatch(key):
                return False
        return self._holds_cases(old) and not any(row.starts_with(r"\*\*|\.\.\.") for row in added)

    def _holds_cases(self, table: Node) -> bool:
        """Whether a table is a list of cases, and not one case or what an assertion accepts."""
        if table.parent and table.parent.kind == "table":
            return False
        for node in table.ancestors():
            if node.kind == "block":
                break
            if node.kind in ("catch", "operation") and not node.starts_with(r"[^=<>!]*\+"):
                return False
            if node.kind != "loop" and node.starts_with(self.syntax.assertion):
                return False
            if node.kind == "assign" and (name := re.escape(node.parts[0].value)):
                looked_up = rf"(?m)^(?!.*\bfor\b).*(\bin {name}\b|\b{name}\.(includes|has)\()"
                return not re.search(looked_up, self.new_text)
        return True

    def _keeps_statements(self, old: Node, new: Node) -> bool:
        """Whether a block keeps its statements in order, and gains only harmless ones."""
        kept, now = (self._without_imports(block) for block in (old, new))
        if not self._keeps_imports(old, new):
            return False
        fresh, changed = _unmatched(now, kept), _unmatched(kept, now)
        waiting, inserted = list(kept), []
        for node in now:
            # Whole tests may change places, since none should depend on another.
            choices = waiting if self._stands_alone(node) else waiting[:1]
            same = next((each for each in choices if each.shape == node.shape), None)
            if not same and node in fresh:
                same = next((c for c in choices if c in changed and self.extends(c, node)), None)
            if same:
                waiting.remove(same)
            else:
                inserted.append((node, list(waiting)))
        return not waiting and all(self._is_harmless(n, old, later) for n, later in inserted)

    def _stands_alone(self, node: Node) -> bool:
        return bool(node.name) or node.starts_with(_NAMES_A_TEST)

    def _without_imports(self, block: Node) -> list[Node]:
        return [node for node in block.parts if not node.starts_with(self.syntax.imports)]

    def _keeps_imports(self, old: Node, new: Node) -> bool:
        """Whether each name that the old code uses still comes from where it did."""
        before, after = self._origins(old), self._origins(new)
        defined = {name for node in self._without_imports(old) for name in bound_names(node)}
        return all(
            origins <= before[name] if name in before else name not in defined
            for name, origins in after.items()
        )

    def _origins(self, block: Node) -> dict[str, set[str]]:
        """Maps each name that a block takes from a module to the modules that it comes from."""
        origins: dict[str, set[str]] = {}
        for node in (node for node in block.parts if node.starts_with(self.syntax.imports)):
            module = node.part("module_name")
            if module := module or next((n for n in node.walk() if n.kind == "string"), None):
                origin = re.sub(r"^node:|\.[cm]?[jt]s$", "", module.value or module.text)
                renamed = re.findall(r"(\w+)(?: as |:)", node.text)
                for name in node.names - module.names - {"require", *renamed}:
                    origins.setdefault(name, set()).add(origin)
        return origins

    def _is_harmless(self, node: Node, block: Node, later: Sequence[Node]) -> bool:
        """Whether a statement, put into the old `block` before `later`, leaves old code alone."""
        scope = block.enclosing(*_SCOPES)
        is_body = scope is not None and scope.kind == "function"
        if node.starts_with(r"if\ __name__\ ==") and not scope:
            return True
        # Code at the end of a test's body has nothing left to disturb, unless it skips the test.
        is_last = is_body and not later and not block.enclosing("loop")
        own = list(node.walk(skip=_SCOPES))
        if not is_last and any(_leaves(each, node) for each in own):
            return False
        if self._disables(node, is_last=is_last):
            return False
        bound = bound_names(node)
        if not is_body and any(_is(self.syntax.runner_hook, name) for name in bound):
            return False
        in_order = is_body and not node.name and not block.enclosing("loop")
        if bound and bound & _names_needed(later if in_order else block.parts, in_order=in_order):
            return False
        in_helper = scope and is_body and scope.name and not _is(self.syntax.test_name, scope.name)
        if in_helper or not (is_body or self.syntax.calls_define_tests):
            return not any(map(self._acts, own))
        return True

    def _disables(self, node: Node, *, is_last: bool) -> bool:
        if node.name:  # A new function or class affects others only through its decorators.
            return any("autouse" in part.text for part in node.parts if part.kind == "decorator")
        code = node.text
        # A new test's body is its own, but a deferred function runs in the old test.
        for inner in node.walk(skip=("function", "string")):
            is_own = inner.kind == "function" and not node.starts_with("defer")
            code = code.replace(inner.text, "", 1) if is_own or inner.kind == "string" else code
        if is_last:
            return bool(re.search(r"(?i)\b(skip\w*|xfail|only|_?exit|(before|after)\w*)\(", code))
        if node.starts_with(self.syntax.assertion):
            return False
        return bool(re.search(self.syntax.disables, code, re.VERBOSE) or _EMPTIES.search(code))

    def _acts(self, node: Node) -> bool:
        """Whether a node is a call that is made for its effect, and is no check and no macro."""
        is_call = node.kind == "statement" and node.parts[0].kind == "call"
        return is_call and not node.starts_with(rf"{self.syntax.assertion} | \w+!")


def bound_names(statement: Node) -> set[str]:
    """Returns the names that a statement defines, assigns to, or changes a part of."""
    names = set()
    for node in statement.walk(skip=_SCOPES):
        if node.name and (node is statement or node.source.kind() != "function_expression"):
            names.add(node.name)
        elif node.kind in ("assign", "delete"):
            target = next(p for p in node.parts if p.kind not in ("token", "mutable_specifier"))
            # A file of fixtures or snapshots grows by exporting further names.
            is_export = target.starts_with(r"(module\.)?exports\b | self\.\w+$")
            names |= {target.text} if is_export else _assigned(target)
    return names - {"_"}


def _assigned(target: Node) -> set[str]:
    while target.kind in ("member", "index"):
        target = target.parts[0]
    return target.names


def _names_needed(statements: Sequence[Node], *, in_order: bool) -> set[str]:
    """Returns the names that statements rely on. `in_order` leaves out those they first assign."""
    needed: set[str] = set()
    replaced: set[str] = set()
    for statement in statements:
        bound = bound_names(statement)
        used = Counter(node.value for node in statement.walk() if node.kind == "name")
        if in_order and re.match(r"[\w\s,]+:?=[^=]", statement.text):
            replaced |= {name for name in bound if used[name] == 1} - needed
        if not in_order:  # What a function assigns for itself is no concern of its neighbours.
            for function in (n for n in statement.walk() if n.kind == "function" and n.name):
                for name in {name for part in function.parts for name in bound_names(part)}:
                    del used[name]
        fields = re.findall(r"\bself\.\w+", statement.text)
        needed |= {*used, *bound, *fields} - replaced
    return needed


def _leaves(node: Node, statement: Node) -> bool:
    """Whether `node` jumps out of the inserted `statement`, past the old code after it."""
    loop = node.enclosing("loop", "case") if node.kind == "jump" else None
    in_own_loop = loop is not None and loop.span[0] >= statement.span[0]
    return node.kind in ("return", "jump") and not in_own_loop


def _unmatched(nodes: Sequence[Node], others: Sequence[Node]) -> list[Node]:
    """Returns those of `nodes` that have no twin among `others`."""
    twins = Counter(other.shape for other in others)
    unmatched = []
    for node in nodes:
        twins[node.shape] -= 1
        if twins[node.shape] < 0:
            unmatched.append(node)
    return unmatched


def _is(pattern: str, name: str) -> bool:
    return re.fullmatch(pattern, name, re.VERBOSE) is not None

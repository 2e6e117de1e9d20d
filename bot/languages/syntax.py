"""Parses source code, with ast-grep, into trees that have the same kinds of node in every language.

A tree leaves out what doesn't run: comments, layout, punctuation and type annotations.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_PUNCTUATION = {*",;:(){}[]", "->", "var", "let", "const", "\n", "\0"}
_QUOTED = re.compile(r"""(?s)[uU]?(\w*?)('{3}|"{3}|['"`])(.*)\2""")


@dataclass(frozen=True)
class Probes:
    """The code with which a changed function is tried, in a language that needs no compiler."""

    wrong_value: str
    """An expression for a value of the same type as `VALUE`, but another."""
    abort: str
    """An expression that raises an error."""
    compare: Callable[[str, "Node", "Node"], tuple[int, int, str] | None]
    """Gives the span and the text that make a new function compare itself with its old version."""


@dataclass(frozen=True, eq=False)
class Syntax:
    """How a language is parsed, and the verbose patterns that say what its statements do."""

    grammar: str
    kinds: Mapping[str, str]
    """For each common kind of node, the grammar's own kinds, separated by spaces.

    A `comment` or a `type` is left out, and a `wrapper` is replaced by its first part. An
    `attribute` is joined to the statement after it, in a `decorated`.
    """
    grammars: Mapping[str, str] = field(default_factory=dict)
    """The grammars of the suffixes that `grammar` can't read."""
    active_comment: str = "(?!)"
    """A comment or docstring that is acted on, and so is kept."""
    imports: str = "(?!)"
    """The start of a statement that imports names."""
    assertion: str = "(?!)"
    """The start of a statement that checks a result."""
    test_name: str = ".*"
    """The whole name of a function that is a test and no helper."""
    runner_hook: str = "(?!)"
    """A whole name that the runner acts on by itself, for every test beside it."""
    disables: str = "(?!)"
    """Code that skips the tests around it, swallows their failures or replaces what they test."""
    calls_define_tests: bool = False
    """Whether a call at the top of a file is how a test is written."""

    # What the search for doubts needs.
    no_op: str = ""
    """The statement that takes the place of one that is taken out."""
    rejects: str = "(?!)"
    """The start of a statement that refuses bad input."""
    catches_all: str = "(?!)"
    """The start of a handler for any error."""
    swallows: str = "(?!)"
    """The start of a call or an assignment that drops an error."""
    debug_output: str = "(?!)"
    """The start of a statement that prints, or starts a debugger."""
    reads_source: str = "(?!)"
    """Test code that reads a changed `FILE`, or the text of a changed function `NAME`."""
    asks_mock: str = "(?!)"
    expects_error: str = "(?!)"
    empty_assertion: str = "(?!)"
    """A whole assertion that nearly any result satisfies."""
    probes: Probes | None = None

    @cached_property
    def common_kinds(self) -> dict[str, str]:
        return {own: common for common, names in self.kinds.items() for own in names.split()}


@dataclass(eq=False)
class Node:
    """A piece of code. Two pieces with the same `shape` differ only in what a tree leaves out."""

    kind: str
    parts: tuple["Node", ...]
    source: "SgNode"
    value: str = ""
    """The text of a node with no parts, without a string's quotes."""
    parent: "Node | None" = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.shape: int = hash((self.kind, self.value, *(part.shape for part in self.parts)))
        for part in self.parts:
            part.parent = self

    @property
    def text(self) -> str:
        return self.source.text()

    @property
    def span(self) -> tuple[int, int]:
        """The offsets in the file's text at which the node starts and ends."""
        where = self.source.range()
        return where.start.index, where.end.index

    @property
    def line(self) -> int:
        return self.source.range().start.line + 1

    @property
    def names(self) -> set[str]:
        return {node.value for node in self.walk() if node.kind == "name"}

    @property
    def name(self) -> str:
        """The name that a function or class is defined with, if it has one."""
        if self.kind == "decorated":
            return self.parts[-1].name
        found = self.source.field("name") if self.kind in ("function", "class") else None
        return found.text() if found else ""

    def walk(self, *, skip: tuple[str, ...] = ()) -> Iterator["Node"]:
        """Yields this node and all below it, in order, but nothing below the kinds in `skip`."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            if node.kind not in skip:
                waiting += reversed(node.parts)

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    def enclosing(self, *kinds: str) -> "Node | None":
        return next((node for node in self.ancestors() if node.kind in kinds), None)

    def part(self, name: str) -> "Node | None":
        """Returns the part that the grammar calls `name`, such as `condition` or `body`."""
        if not (found := self.source.field(name)):
            return None
        start, end = found.range().start.index, found.range().end.index
        return next((part for part in self.parts if start <= part.span[0] < end), None)

    def starts_with(self, pattern: str) -> bool:
        return re.match(pattern, self.text, re.VERBOSE) is not None


@lru_cache(maxsize=32)
def parse(syntax: Syntax, path: str, text: str) -> Node | None:
    """Returns the tree of a file's text, or None if the text has a syntax error."""
    from ast_grep_py import SgRoot

    grammar = syntax.grammars.get(path.rpartition(".")[2], syntax.grammar)
    # Each odd character is replaced by one other, so that offsets still fit the file's text.
    root = SgRoot(re.sub("[\ud800-\udfff]", "?", re.sub("^\ufeff", "\n", text)), grammar).root()
    try:
        return Node("block", _parts(root, syntax), root) if root.kind() != "ERROR" else None
    except (SyntaxError, RecursionError):
        return None


def _parts(source: "SgNode", syntax: Syntax) -> tuple[Node, ...]:
    parts: list[Node] = []
    attributes: list[Node] = []
    for child in source.children():
        if not (node := _convert(child, syntax, in_slice=source.kind().startswith("slice"))):
            continue
        if node.kind == "attribute":
            attributes.append(node)
        else:
            parts.append(Node("decorated", (*attributes, node), child) if attributes else node)
            attributes = []
    return (*parts, *attributes)


def _convert(source: "SgNode", syntax: Syntax, *, in_slice: bool) -> Node | None:
    own = source.kind()
    if not source.is_named():
        if not source.text() and own in ")]}":  # The parser made up a missing bracket.
            raise SyntaxError
        return None if own in _PUNCTUATION and not in_slice else Node("token", (), source, own)
    kind = syntax.common_kinds.get(own, own)
    if kind == "ERROR":
        raise SyntaxError
    if kind == "type":
        return None
    if kind in ("comment", "string", "number") or source.is_leaf():
        return _leaf(kind, source, syntax)
    if kind == "tokens":
        return _tokens(source, syntax)
    parts = _parts(source, syntax)
    if kind == "wrapper" and parts:
        return parts[0]
    if kind == "statement" and [part.kind for part in parts] == ["string"]:
        return _leaf("comment", source, syntax)
    is_alone = kind in ("list", "parameter") and len(parts) == 1
    return parts[0] if is_alone else Node(kind, parts, source)


def _leaf(kind: str, source: "SgNode", syntax: Syntax) -> Node | None:
    text = source.text()
    if kind == "comment" and not re.search(syntax.active_comment, text, re.VERBOSE):
        return None
    if kind == "string" and (quoted := _QUOTED.fullmatch(text)):
        holes = [c for c in source.children() if syntax.common_kinds.get(c.kind()) == "hole"]
        parts = tuple(Node("hole", _parts(hole, syntax), hole) for hole in holes)
        content = re.sub(r"""\\(['"])""", r"\1", quoted[3])
        return Node("template" if holes else kind, parts, source, content)
    return Node(kind, (), source, text.replace("_", "") if kind == "number" else text)


def _tokens(source: "SgNode", syntax: Syntax) -> Node:
    """Groups a macro's unparsed tokens by their commas, so that its rows can be told apart."""
    groups: list[list[Node]] = [[]]
    for child in source.children():
        if child.kind() == ",":
            groups.append([])
        elif node := _convert(child, syntax, in_slice=False):
            groups[-1].append(node)
    rows = (g[0] if len(g) == 1 else Node("row", tuple(g), g[0].source) for g in groups if g)
    return Node("table" if source.text().startswith("[") else "arguments", tuple(rows), source)

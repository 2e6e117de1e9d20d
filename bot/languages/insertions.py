"""Checks that a change to a test file only inserts lines, and that they leave old tests alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_STRING = r""""(\\.|[^"\\])*"|'(\\.|[^'\\])*'|`[^`]*`"""
_ASSIGNS = r"(?:(?:const|let|var)(?: mut)? )?([\w.]+)(?:, \w+)*\s*:?=(?![=>])"
_LEAVES = re.compile(r"\b(return|continue|break|goto)\b")
# Words with which test frameworks skip tests, mock code or run hooks, in whatever language.
_DISABLES = re.compile(
    r"\.(skip|only|todo|mock)\b|\b(skip|only|todo):|\b(before|after)(Each|All)?\(|\b[eE]xit\("
)


def inserted_blocks(old: str, new: str, imports: str) -> list[list[str]] | None:
    """Returns the blocks of lines that `new` inserts, or None unless it keeps `old` in order.

    Blank lines are ignored, and so are the statements that match the verbose pattern `imports`.
    """
    old_lines = _without_imports(old, imports)
    blocks: list[list[str]] = [[]]
    for line in _without_imports(new, imports):
        kept = len(blocks) - 1
        if kept < len(old_lines) and line == old_lines[kept]:
            blocks.append([])
        else:
            blocks[-1].append(line)
    return [block for block in blocks if block] if len(blocks) > len(old_lines) else None


def _without_imports(text: str, imports: str) -> list[str]:
    text = re.sub(rf"^[ \t]*(?:{imports})[ \t\r]*$", "", text, flags=re.VERBOSE | re.MULTILINE)
    return [line.rstrip() for line in text.splitlines() if line.strip()]


@dataclass(frozen=True)
class BraceSyntax:
    """The patterns that judge an inserted line, in a language whose blocks are in braces."""

    imports: str
    """A verbose pattern for an import statement, which a test file may change freely."""
    opens_function: str
    """A pattern for a line that opens a scope of its own, whose body can't affect old tests."""
    defines: str = "(?!)"
    """A pattern for the keywords that can define a name again, as a function or a macro."""
    disables: str = "(?!)"
    """A pattern for the language's own ways to skip a test or to swallow its failure."""
    comment: str = "//.*"

    def only_adds(self, old: str, new: str) -> bool:
        """Whether `new` keeps every line of `old`, and inserts none that can affect an old test."""
        blocks = inserted_blocks(old, new, self.imports)
        old_names = set(re.findall(r"\w+", self._without_literals(old, "")))
        return blocks is not None and not any(self._affects(b, old_names) for b in blocks)

    def _without_literals(self, text: str, filler: str) -> str:
        return re.sub(f"{_STRING}|{self.comment}", filler, text)

    def _affects(self, block: list[str], old_names: set[str]) -> bool:
        lines = [self._without_literals(line, '""') for line in block]
        code = "\n".join(lines)
        if code.count("{") != code.count("}") or code.count("/*") != code.count("*/"):
            return True  # The block wraps lines that were there.
        for line in self._outside_new_functions(lines):
            bound = re.match(rf"\s*(?:(?:{self.defines}) (\w+)|{_ASSIGNS})", line)
            if bound and (bound[1] or bound[2]).split(".")[0] in old_names:
                return True
            if _DISABLES.search(line) or re.search(self.disables, line):
                return True
            if _LEAVES.search(re.split(self.opens_function, line)[0]):
                return True
        return False

    def _outside_new_functions(self, lines: list[str]) -> Iterator[str]:
        """Yields the inserted lines that share a scope with old code."""
        depth, function_depth = 0, None
        for line in lines:
            if function_depth is None:
                yield line
                function_depth = depth if re.search(self.opens_function, line) else None
            depth += line.count("{") - line.count("}")
            if function_depth is not None and depth <= function_depth:
                function_depth = None

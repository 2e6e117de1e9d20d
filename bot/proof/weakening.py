"""Whether a change to an existing test file does anything but add to it."""

import re
from collections.abc import Iterator

from bot.proof import python_tests
from bot.proof.edit import Edit

_BRACED = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx", ".go", ".rs")
_DATA = re.compile(r"(^|/)(testdata|(__)?(fixtures|snapshots)(__)?)/")
_IMPORT = re.compile(
    r"""
    ^[ \t]*(?:
        from\ \S+\ import\ (?:\([^)]*\)|[^;\n]*)
      | import\ \([^)]*\)
      | import\s[\w\s{},*$]*?["'][^"'\n]+["'];?
      | import\ [\w., ]+
      | (?:const|let|var)\s[\w\s{},:$]+=\s*require\([^()\n]*\)[\w.]*;?
      | use\ [\w\s:{},*]+;
    )[ \t\r]*$
    """,
    re.VERBOSE | re.MULTILINE,
)
_OPENS_FUNCTION = re.compile(r"=>|\b(function|func|fn|class|impl|mod)\b")
_DISARMS = re.compile(
    r"\.(skip|only|todo|Skip|Skipf|SkipNow|mock)\b|#\[(ignore|cfg)|\b(skip|only|todo):"
    r"|\b(before|after)(Each|All)?\(|go:build|\+build|\b[eE]xit\(|\brecover\("
)
_LEAVES = re.compile(r"\b(return|continue|break|goto)\b")
_BINDS = re.compile(
    r"\s*(?:(?:async )?(?:function|fn|macro_rules!) (\w+)"
    r"|(?:(?:const|let|var)(?: mut)? )?([\w.]+)(?:, \w+)*\s*:?=(?![=>]))"
)
_LITERAL = re.compile(r""""(\\.|[^"\\])*"|'(\\.|[^'\\])*'|`[^`]*`|//(?!go:| \+build).*""")
_DOCTEST = re.compile(r"\s*(>>> |//[/!].*\bassert)")


def weakens(edit: Edit) -> bool:
    if edit.old is None:
        return False
    if edit.new is None or _DATA.search(edit.path) or not edit.path.endswith((".py", *_BRACED)):
        return True
    insertions = _insertions(_statements(edit.old), _statements(edit.new))
    if insertions is None:
        return True
    if edit.path.endswith(".py"):
        return python_tests.disturbs(edit.old, edit.new)
    names = set(re.findall(r"\w+", _LITERAL.sub("", edit.old)))
    return any(_disturbs(lines, names) for lines in insertions)


def drops_doctest(edit: Edit) -> bool:
    return edit.new is not None and any(map(_DOCTEST.match, edit.removed))


def _statements(text: str) -> list[str]:
    return [line.rstrip() for line in _IMPORT.sub("", text).splitlines() if line.strip()]


def _insertions(old: list[str], new: list[str]) -> list[list[str]] | None:
    """The runs of lines that `new` adds, or None if it doesn't keep all of `old` in order."""
    runs: list[list[str]] = [[]]
    for line in new:
        kept = len(runs) - 1
        if kept < len(old) and line == old[kept]:
            runs.append([])
        else:
            runs[-1].append(line)
    return [run for run in runs if run] if len(runs) > len(old) else None


def _disturbs(inserted: list[str], names: set[str]) -> bool:
    lines = [_LITERAL.sub('""', line) for line in inserted]
    code = "\n".join(lines)
    if code.count("{") != code.count("}") or code.count("/*") != code.count("*/"):
        return True  # It wraps lines that were there.
    for line in _outside_new_functions(lines):
        bound = _BINDS.match(line)
        if _DISARMS.search(line) or (bound and (bound[1] or bound[2]).split(".")[0] in names):
            return True
        if _LEAVES.search(_OPENS_FUNCTION.split(line)[0]):
            return True
    return False


def _outside_new_functions(lines: list[str]) -> Iterator[str]:
    """The lines that share a scope with old code."""
    depth, function_at = 0, None
    for line in lines:
        if function_at is None:
            yield line
            function_at = depth if _OPENS_FUNCTION.search(line) else None
        depth += line.count("{") - line.count("}")
        if function_at is not None and depth <= function_at:
            function_at = None

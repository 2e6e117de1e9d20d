"""Whether lines added to a Python test file can change what its old tests do."""

import ast
import re
from collections.abc import Iterator

from bot.hunter.proof.edit import Edit

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Definition = _Function | ast.ClassDef
_Import = ast.Import | ast.ImportFrom

# Names that a runner acts on by itself, for every test beside them.
_MAGIC = re.compile(
    r"pytestmark|pytest_\w+|__\w+__|run|assert[A-Z]\w*|fail|(async)?(set|tear)_?(up|down)\w*", re.I
)


def disturbs(old: str, new: str) -> bool:
    try:
        before, after = (ast.parse(text.lstrip("\ufeff")) for text in (old, new))
    except (SyntaxError, ValueError, RecursionError):
        return True
    return not _scope_kept(before.body, after.body)


def _scope_kept(old: list[ast.stmt], new: list[ast.stmt]) -> bool:
    """Whether a module or class keeps every statement, and adds only what is inert."""
    imported, now = _imports(old), _imports(new)
    if any(now.get(name, origins) != origins for name, origins in imported.items()):
        return False
    waiting = [node for node in old if not isinstance(node, _Import)]
    defined = {name for node in waiting for name in _names(node)}
    if defined & (now.keys() - imported.keys()):
        return False
    for node in new:
        if waiting and _grown_from(waiting[0], node):
            waiting.pop(0)
        elif not _inert(node, defined | imported.keys()):
            return False
    return not waiting


def _grown_from(old: ast.stmt, new: ast.stmt) -> bool:
    if ast.dump(old) == ast.dump(new):
        return True
    if isinstance(old, ast.Assign) and isinstance(new, ast.Assign):  # A table with more cases.
        return _names(old) == _names(new) and isinstance(new.value, ast.List | ast.Tuple)
    if not (isinstance(old, _Definition) and isinstance(new, _Definition)):
        return False
    if old.name != new.name or _decorators(old) != _decorators(new):
        return False
    if isinstance(old, ast.ClassDef):
        return _scope_kept(old.body, new.body)
    return old.name.startswith("test") and _body_kept(old.body, new.body)


def _body_kept(old: list[ast.stmt], new: list[ast.stmt]) -> bool:
    """A test may gain assertions anywhere, and anything at all after its last old statement."""
    waiting = [ast.dump(node) for node in old]
    for node in new:
        if waiting and ast.dump(node) == waiting[0]:
            waiting.pop(0)
        elif waiting and not ast.unparse(node).startswith(("assert ", "self.assert")):
            return False
    return not waiting


def _inert(node: ast.stmt, taken: set[str]) -> bool:
    if isinstance(node, _Import) or (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    ):
        return True
    if isinstance(node, ast.If):
        return ast.unparse(node.test) == "__name__ == '__main__'"
    if isinstance(node, _Definition) and "autouse" in "".join(map(ast.dump, node.decorator_list)):
        return False
    names = _names(node)
    return bool(names) and all(
        name.isidentifier() and name not in taken and not _MAGIC.fullmatch(name) for name in names
    )


def _decorators(node: _Definition) -> list[str]:
    """Without the cases of `parametrize`, which may grow."""
    return [re.sub(r"(?<=parametrize)\(.*", "", ast.unparse(d)) for d in node.decorator_list]


def _names(node: ast.stmt) -> list[str]:
    if isinstance(node, _Definition):
        return [node.name]
    if isinstance(node, ast.Assign):
        return [ast.unparse(target) for target in node.targets]
    return [ast.unparse(node.target)] if isinstance(node, ast.AnnAssign) else []


def _imports(body: list[ast.stmt]) -> dict[str, set[str]]:
    """Where each imported name comes from."""
    origins: dict[str, set[str]] = {}
    for node in body:
        if isinstance(node, _Import):
            for alias in node.names:
                origin = f"{getattr(node, 'module', '')}:{alias.name}"
                origins.setdefault(alias.asname or alias.name, set()).add(origin)
    return origins


# JOINED: Whether a change to an existing test file does anything but add to it.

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
        return disturbs(edit.old, edit.new)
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

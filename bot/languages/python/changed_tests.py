"""Checks, by syntax trees, that a change to a Python test file leaves its old tests alone."""

import ast
import re

from bot.languages.insertions import inserted_blocks

_IMPORTS = r"from\ \S+\ import\ (?:\([^)]*\)|[^;\n]*) | import\ [\w., ]+"
# Names that a runner acts on by itself, for every test beside them.
_RUNNER_HOOK = re.compile(
    r"pytestmark|pytest_\w+|__\w+__|run|assert[A-Z]\w*|fail|(async)?(set|tear)_?(up|down)\w*", re.I
)

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_Import = ast.Import | ast.ImportFrom


def only_adds(old: str, new: str) -> bool:
    """Whether a test file keeps every line, and gains none that can affect an old test."""
    if inserted_blocks(old, new, _IMPORTS) is None:
        return False
    try:
        before, after = (ast.parse(text.lstrip("\ufeff")) for text in (old, new))
    except (SyntaxError, ValueError, RecursionError):
        return False
    return _scope_kept(before.body, after.body)


def _scope_kept(old: list[ast.stmt], new: list[ast.stmt]) -> bool:
    """Whether a module or class keeps every statement, and adds only ones with no side effect."""
    imported, imported_now = _import_origins(old), _import_origins(new)
    if any(imported_now.get(name, origins) != origins for name, origins in imported.items()):
        return False
    unmatched = [node for node in old if not isinstance(node, _Import)]
    defined = {name for node in unmatched for name in _bound_names(node)}
    if defined & (imported_now.keys() - imported.keys()):
        return False
    for node in new:
        if unmatched and _extends(unmatched[0], node):
            unmatched.pop(0)
        elif not _is_inert(node, defined | imported.keys()):
            return False
    return not unmatched


def _extends(old: ast.stmt, new: ast.stmt) -> bool:
    """Whether `new` is the statement `old`, unchanged or with more cases, tests or assertions."""
    if ast.dump(old) == ast.dump(new):
        return True
    if isinstance(old, ast.Assign) and isinstance(new, ast.Assign):  # A table with more cases.
        is_table = isinstance(new.value, ast.List | ast.Tuple)
        return is_table and _bound_names(old) == _bound_names(new)
    if not (isinstance(old, _Definition) and isinstance(new, _Definition)):
        return False
    if old.name != new.name or _decorators(old) != _decorators(new):
        return False
    if isinstance(old, ast.ClassDef):
        return _scope_kept(old.body, new.body)
    return old.name.startswith("test") and _body_kept(old.body, new.body)


def _body_kept(old: list[ast.stmt], new: list[ast.stmt]) -> bool:
    """Whether a test keeps its statements, and gains only assertions before the last of them."""
    unmatched = [ast.dump(node) for node in old]
    for node in new:
        if unmatched and ast.dump(node) == unmatched[0]:
            unmatched.pop(0)
        elif unmatched and not ast.unparse(node).startswith(("assert ", "self.assert")):
            return False
    return not unmatched


def _is_inert(node: ast.stmt, taken: set[str]) -> bool:
    """Whether a new statement leaves the old tests alone. `taken` are the names already in use."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if is_docstring or isinstance(node, _Import):
        return True
    if isinstance(node, ast.If):
        return ast.unparse(node.test) == "__name__ == '__main__'"
    if isinstance(node, _Definition) and "autouse" in "".join(map(ast.dump, node.decorator_list)):
        return False
    names = _bound_names(node)
    return bool(names) and all(
        name.isidentifier() and name not in taken and not _RUNNER_HOOK.fullmatch(name)
        for name in names
    )


def _decorators(node: _Definition) -> list[str]:
    """Returns the text of each decorator, without the cases of `parametrize`, which may grow."""
    return [re.sub(r"(?<=parametrize)\(.*", "", ast.unparse(d)) for d in node.decorator_list]


def _bound_names(node: ast.stmt) -> list[str]:
    if isinstance(node, _Definition):
        return [node.name]
    if isinstance(node, ast.Assign):
        return [ast.unparse(target) for target in node.targets]
    return [ast.unparse(node.target)] if isinstance(node, ast.AnnAssign) else []


def _import_origins(body: list[ast.stmt]) -> dict[str, set[str]]:
    """Maps each name that a module or class imports to the places that it comes from."""
    origins: dict[str, set[str]] = {}
    for node in body:
        if isinstance(node, _Import):
            for alias in node.names:
                origin = f"{getattr(node, 'module', '')}:{alias.name}"
                origins.setdefault(alias.asname or alias.name, set()).add(origin)
    return origins

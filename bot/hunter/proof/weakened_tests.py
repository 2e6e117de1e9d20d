"""Whether lines added to a Python test file can change what its old tests do."""

import ast
import re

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

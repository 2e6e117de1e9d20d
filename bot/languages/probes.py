"""The code that is put into a changed function, for one run, to see what its tests notice."""

import json
import re

from bot.languages.language import HOOKS
from bot.languages.syntax import Node, Probes


def _compare_python(name: str, old: Node, new: Node) -> tuple[int, int, str] | None:
    is_decorated = new.parent is not None and new.parent.kind == "decorated"
    if is_decorated or not all(node.starts_with(r"def\s") for node in (old, new)):
        return None
    indent = "\n" + " " * new.source.range().start.column
    renamed = re.sub(rf"(?<![\w.]){name}\(", f"_old_{name}(", old.text)
    watch = f"@__import__('runpy').run_path('{HOOKS}/compare.py')['beside'](_old_{name})"
    return new.span[0], new.span[0], f"{renamed}{indent}{watch}{indent}"


def _compare_javascript(name: str, old: Node, new: Node) -> tuple[int, int, str] | None:
    body = new.parts[-1]
    if any(n.starts_with(r"async\b|function\s*\*") or "this" in n.text for n in (old, new)):
        return None
    is_method = new.source.kind() == "method_definition"
    versions = ", ".join(f"({'function ' * is_method}{node.text})" for node in (old, new))
    if new.source.kind() == "arrow_function":
        names = [part.value or part.parts[0].value for part in new.parts[0].parts or new.parts[:1]]
        arguments = f"[{', '.join(names if new.parts[0].parts or new.parts[0].value else ())}]"
    else:
        arguments = "[...arguments]"
    # Only CommonJS has `require`, and Jest's is not the real one.
    load = "(process.getBuiltinModule?.('module').createRequire('/') ?? require)"
    call = f"{load}('{HOOKS}/compare.cjs')({json.dumps(name)}, {arguments}, {versions})"
    if body.kind != "block":
        return *body.span, f"({call}, {body.text})"
    return body.span[0], body.span[0] + 1, f"{{ {call};"


PYTHON = Probes(
    wrong_value="(lambda v: not v if isinstance(v, bool) else v * 2 + 7 if isinstance(v, (int, "
    "float)) else '?' if isinstance(v, str) else ['?'] if isinstance(v, list) else {'?': 7})"
    "((VALUE))",
    abort="[].pop()",
    compare=_compare_python,
)
JAVASCRIPT = Probes(
    wrong_value="((v) => typeof v === 'boolean' ? !v : typeof v === 'number' ? v * 2 + 7 : "
    "typeof v === 'string' ? '?' : Array.isArray(v) ? ['?'] : { '?': 7 })((VALUE))",
    abort="JSON.parse('')",
    compare=_compare_javascript,
)

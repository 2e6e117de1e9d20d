"""How Python is parsed, and the code that probes what the tests of a function notice."""

import re

from bot.languages.language import HOOKS
from bot.languages.syntax import Node, Probes, Syntax


def _compare(name: str, old: Node, new: Node) -> tuple[int, int, str] | None:
    is_decorated = new.parent is not None and new.parent.kind == "decorated"
    if is_decorated or not all(node.starts_with(r"def\s") for node in (old, new)):
        return None
    indent = "\n" + " " * new.source.range().start.column
    renamed = re.sub(rf"(?<![\w.]){name}\(", f"_old_{name}(", old.text)
    watch = f"@__import__('runpy').run_path('{HOOKS}/compare.py')['beside'](_old_{name})"
    return new.span[0], new.span[0], f"{renamed}{indent}{watch}{indent}"


_PROBES = Probes(
    wrong_value="(lambda v: not v if isinstance(v, bool) else v * 2 + 7 if isinstance(v, (int, "
    "float)) else '?' if isinstance(v, str) else ['?'] if isinstance(v, list) else {'?': 7})"
    "((VALUE))",
    abort="[].pop()",
    compare=_compare,
)

SYNTAX = Syntax(
    grammar="python",
    kinds={
        "comment": "comment line_continuation",
        "wrapper": "parenthesized_expression typed_parameter",
        "statement": "expression_statement",
        "function": "function_definition lambda",
        "class": "class_definition",
        "decorated": "decorated_definition",
        "parameter": "default_parameter typed_default_parameter",
        "arguments": "argument_list",
        "assign": "assignment augmented_assignment named_expression",
        "delete": "delete_statement",
        "member": "attribute",
        "index": "subscript",
        "table": "list tuple set dictionary",
        "name": "identifier",
        "number": "integer float",
        "constant": "true false none",
        "hole": "interpolation",
        "operation": "binary_operator boolean_operator comparison_operator",
        "if": "if_statement elif_clause",
        "choice": "conditional_expression",
        "case": "case_clause",
        "loop": "for_statement while_statement",
        "try": "try_statement",
        "catch": "except_clause",
        "return": "return_statement",
        "throw": "raise_statement",
        "jump": "break_statement continue_statement",
    },
    active_comment=">>>",
    imports=r"(import|from)\s",
    assertion=r"""
        assert | [\w.]+\.(assert|fail) | (with\s+)?(pytest\.)?(raises|warns)\(
        | with\s+self\.assert""",
    test_name=r"test\w*",
    runner_hook=r"""(?i:
        pytestmark | pytest_\w+ | collect_ignore\w* | __\w+__ | run | fail
        | (async)?(set|tear)_?(up|down)\w*) | assert[A-Z]\w*""",
    disables=r"""
        \b(skip|skipTest|SkipTest|xfail|importorskip|_?exit|autouse|setattr|patch|exec)\b""",
    no_op="pass",
    rejects=r"raise\s | assert\s",
    catches_all=r"except\s*(:|[^:]*\b(Base)?Exception\b)",
    swallows=r"(contextlib\.)?suppress\(",
    debug_output=r"(p?print|pprint\.\w+|breakpoint|i?pdb\.\w+|sys\.std(err|out)\.write)\(",
    reads_source=r"""
        \bgetsource\w* | \.__(code|doc|defaults)__ | \bdis\.\w+ | \b(NAME)\)\.parameters
        | \b(open|Path)\(.*(\b(FILE)|\w\.__file__) | \b(FILE)["']\)*\.read""",
    asks_mock=r"\.(assert_(not_|any_|has_)?(call|await)\w*|called|call_(count|args)\w*|mock_calls)\b",
    expects_error=r"[rR]aises | [wW]arns",
    empty_assertion=r"""
        assert\ (True|1|.*\ or\ True|((?!\ and\ |==).)*\ (is\ not|!=)\ None|len\(.*\)\ >=\ 0
                 |(isinstance|callable|hasattr)\(((?!\ and\ ).)*\))(,\ f?["'].*)?
        | self\.assert(IsNotNone\(.*|IsInstance\(.*|True\(True\))""",
    probes=_PROBES,
)

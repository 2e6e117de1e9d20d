"""How JavaScript is parsed, and the code that probes what the tests of a function notice."""

import json

from bot.languages.language import HOOKS
from bot.languages.syntax import Node, Probes, Syntax


def _compare(name: str, old: Node, new: Node) -> tuple[int, int, str] | None:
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


_PROBES = Probes(
    wrong_value="((v) => typeof v === 'boolean' ? !v : typeof v === 'number' ? v * 2 + 7 : "
    "typeof v === 'string' ? '?' : Array.isArray(v) ? ['?'] : { '?': 7 })((VALUE))",
    abort="JSON.parse('')",
    compare=_compare,
)

SYNTAX = Syntax(
    grammar="tsx",
    grammars=dict.fromkeys(("ts", "cts", "mts"), "typescript"),
    kinds={
        "comment": "comment hash_bang_line empty_statement",
        "type": "type_annotation type_arguments type_parameters type_alias_declaration "
        "interface_declaration ambient_declaration function_signature accessibility_modifier "
        "type_predicate_annotation",
        "wrapper": "parenthesized_expression as_expression satisfies_expression "
        "non_null_expression",
        "block": "statement_block class_body",
        "statement": "expression_statement lexical_declaration variable_declaration",
        "function": "function_declaration function_expression arrow_function method_definition "
        "generator_function generator_function_declaration",
        "class": "class_declaration",
        "parameters": "formal_parameters",
        "parameter": "required_parameter optional_parameter",
        "call": "call_expression new_expression",
        "assign": "assignment_expression augmented_assignment_expression variable_declarator",
        "member": "member_expression",
        "index": "subscript_expression",
        "table": "array object",
        "name": "identifier shorthand_property_identifier shorthand_property_identifier_pattern",
        "property": "property_identifier",
        "string": "template_string",
        "constant": "true false null undefined",
        "hole": "template_substitution",
        "operation": "binary_expression",
        "if": "if_statement",
        "choice": "ternary_expression",
        "case": "switch_case",
        "loop": "for_statement for_in_statement while_statement do_statement",
        "try": "try_statement",
        "catch": "catch_clause",
        "return": "return_statement",
        "throw": "throw_statement",
        "jump": "break_statement continue_statement",
    },
    imports=r"""import\s | (const|let|var)\s[\w\s{},:$]+=\s*require\([^()]*\)[\w.]*;?$""",
    assertion=r"""(await\s+|return\s+)?(
        assert | expect\b | should\b | [^\n;{]*\.should\.
        | (\w+\.)?(ok|notOk|is|not|true|false|same|match|throws|rejects|\w*[eE]quals?|strictSame)\()
        """,
    disables=r"""
        \.(only|mock|doMock|spyOn|stub|exit)\b | \b(t|this|ctx|context)\.(skip|todo)\b
        | \b(t|st)\.end\(\) | \bdone\(\) | \bonly: | \bf(it|describe)\( | \bdelete\b
        | \b(before|after)(Each|All)?\(""",
    calls_define_tests=True,
    no_op=";",
    rejects=r"throw\s | assert\b | return\ Promise\.reject",
    catches_all="catch",
    swallows=r"(?s).*\.catch\(\s*\(?\w*\)?\s*=>\s*(\{\s*\}|null|undefined|\[\]|\(\{\}\))\s*\)$",
    debug_output=r"""
        console\.(log|debug|dir|trace|table|info)\( | debugger\b | process\.std\w+\.write""",
    reads_source=r"""
        \breadFile\w*\(.*(\b(FILE)|require\.resolve) | \b(NAME)\.toString\(\)
        | \bString\((\w+\.)?(NAME)\)""",
    asks_mock=r"(Been|toBe)Called | \.called[A-Z] | \.mock\.(calls|callCount) | \.callCount",
    expects_error=r"(?<!not\.)(?<!Not)([tT]hrow|rejects)",
    empty_assertion=r"""
        .*(\.not\.(toThrow|toBeNull|toBeUndefined)|\.toBeDefined)\(\)
        | (await\ )?\w+\.doesNot(Throw|Reject)\(((?!assert|expect).)*
        | \w+(\.ok)?\((true|1|[^&]*!==?\ (undefined|null)|typeof\ [^&]*)\)
        | \w+\.not\w*Equal\(.*,\ (undefined|null)\)
        | (\w+\.\w*[eE]qual|expect)\((typeof\ |true\)).*""",
    probes=_PROBES,
)

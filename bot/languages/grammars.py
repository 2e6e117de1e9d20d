"""The `Syntax` of each language, and of the formats in which tests keep their data."""

from bot.languages import probes
from bot.languages.syntax import Syntax

PYTHON = Syntax(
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
    probes=probes.PYTHON,
)

JAVASCRIPT = Syntax(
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
    probes=probes.JAVASCRIPT,
)

GO = Syntax(
    grammar="go",
    kinds={
        "wrapper": "parenthesized_expression literal_element",
        "list": "expression_list",
        "body": "block",
        "block": "statement_list",
        "statement": "expression_statement",
        "function": "function_declaration method_declaration func_literal",
        "class": "type_declaration",
        "fields": "field_declaration_list",
        "parameters": "parameter_list",
        "arguments": "argument_list",
        "call": "call_expression",
        "assign": "assignment_statement short_var_declaration var_spec const_spec",
        "member": "selector_expression",
        "index": "index_expression",
        "table": "literal_value",
        "pair": "keyed_element",
        "name": "identifier",
        "property": "field_identifier",
        "string": "interpreted_string_literal raw_string_literal rune_literal",
        "number": "int_literal float_literal",
        "constant": "true false nil",
        "operation": "binary_expression",
        "if": "if_statement",
        "case": "expression_case",
        "loop": "for_statement",
        "return": "return_statement",
        "jump": "break_statement continue_statement goto_statement",
    },
    active_comment=r"^//(go:|\ \+build|\s*(Unordered\ o|O)utput:)",
    imports=r"import\b",
    assertion=r"(assert|require)\w*[.(] | \w+\.(Error|Fatal|Fail)",
    test_name=r"(Test|Example|Fuzz|Benchmark)([^a-z]\w*)?",
    runner_hook="init | TestMain",
    disables=r"\.(Skip|Skipf|SkipNow|Exit)\b | go:build | \+build | \brecover\(",
    rejects=r"panic\( | return\b.*\b(errors\.New|fmt\.Errorf|[eE]rr\w*$)",
    swallows=r"_\ =\ (err\b|recover\()",
    debug_output=r"(fmt\.Print\w*|print(ln)?|spew\.Dump)\(",
    reads_source=r"\bReadFile\(.*\b(FILE)",
)

RUST = Syntax(
    grammar="rust",
    kinds={
        "comment": "line_comment block_comment",
        "wrapper": "parenthesized_expression",
        "attribute": "attribute_item",
        "meta": "attribute",
        "block": "declaration_list",
        "statement": "expression_statement",
        "function": "function_item closure_expression macro_definition",
        "class": "mod_item impl_item struct_item enum_item trait_item",
        "call": "call_expression macro_invocation",
        "tokens": "token_tree",
        "assign": "let_declaration assignment_expression compound_assignment_expr const_item "
        "static_item",
        "member": "field_expression",
        "index": "index_expression",
        "table": "array_expression",
        "name": "identifier",
        "property": "field_identifier",
        "string": "string_literal raw_string_literal char_literal",
        "number": "integer_literal float_literal",
        "constant": "boolean_literal",
        "operation": "binary_expression",
        "if": "if_expression",
        "case": "match_arm",
        "loop": "for_expression while_expression loop_expression",
        "return": "return_expression",
        "jump": "break_expression continue_expression",
    },
    imports=r"(pub\s+)?use\s",
    assertion=r"(debug_)?assert",
    disables=r"\#!\[cfg | \bexit\(",
    rejects=r"(panic|assert\w*|bail|ensure)! | return\ Err\(",
    debug_output=r"(e?print(ln)?|dbg)!",
    reads_source=r"\b(include_str!|read_to_string)\(.*\b(FILE)",
)

DATA = {
    ".json": Syntax("json", {"table": "array object"}),
    **dict.fromkeys(
        (".yaml", ".yml"),
        Syntax(
            "yaml",
            {
                "list": "flow_node block_node",
                "table": "block_sequence block_mapping flow_sequence flow_mapping",
                "pair": "block_mapping_pair flow_pair",
                "string": "block_scalar double_quote_scalar single_quote_scalar",
            },
        ),
    ),
}
"""The syntax of each data format, by suffix."""

"""The `Syntax` of the formats in which tests keep their data."""

from bot.languages.syntax import Syntax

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

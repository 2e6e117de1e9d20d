"""Helpers that keep an article's text from being run as a template, or from notifying anyone."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.token import Token

LIQUID = re.compile(r"\$?\{\{+[^`\n]{0,200}?\}\}+|\{%[^`\n]{0,200}?%\}|\$?\{[{%]+")
MENTION = re.compile(r"(?<![^\s(（、。])@[a-z][\w-]*(?:/[\w-]+)?", re.IGNORECASE | re.ASCII)
MARKED_CODE = r"~~~.*?~~~|```.*?```|``.+?``|`.+?`"
HTML_CODE = r"<pre\b[^<>]*>.*?</pre>|<code\b[^<>]*>.*?</code>"
_ANY_CODE = re.compile(f"({MARKED_CODE}|{HTML_CODE})", re.DOTALL)


def in_backticks(
    pattern: re.Pattern[str],
    body: str,
    code: re.Pattern[str] = _ANY_CODE,
    keep: Callable[[str], object] = lambda text: False,
) -> str:
    """Puts backticks around each match of `pattern` outside code, unless `keep` accepts it."""

    def quoted(run: re.Match[str]) -> str:
        if all(map(keep, pattern.findall(run[0]))):
            return run[0]
        # Backticks that touch another pair would be read as one longer mark.
        before = " " if run.start() == 0 and run.string is not parts[0] else ""
        after = " " if run.end() == len(run.string) and run.string is not parts[-1] else ""
        return f"{before}`{run[0]}`{after}"

    parts = split_at_code(body, code)
    runs = re.compile(f"(?:{pattern.pattern})+", pattern.flags)
    return "".join(part if n % 2 else runs.sub(quoted, part) for n, part in enumerate(parts))


def split_at_code(body: str, code: re.Pattern[str]) -> list[str]:
    """Splits Markdown into pieces. Every second piece is a code block or a match of `code`."""
    lines, parts, position = re.split(r"(?<=\n)", body), [], 0
    for _, start, end in code_blocks(body):
        block = "".join(lines[start:end]).removesuffix("\n")
        parts += [*code.split("".join(lines[position:start])), block]
        position = end - 1
        lines[position] = "\n" if lines[position].endswith("\n") else ""
    return parts + code.split("".join(lines[position:]))


def code_blocks(body: str) -> list[tuple["Token", int, int]]:
    """Lists the code blocks with their ranges of lines. A lone carriage return starts no line."""
    from markdown_it import MarkdownIt  # slow to import

    tokens = MarkdownIt().disable("inline").parse(re.sub(r"\r(?!\n)", " ", body))
    return [(t, t.map[0], t.map[1]) for t in tokens if t.type in ("fence", "code_block") and t.map]


def escape_liquid(text: str) -> str:
    """Rewrites each Liquid tag in the text so that Liquid prints the tag instead of running it."""

    def escaped(tag: re.Match[str]) -> str:
        if tag[0].endswith("}") and "endraw" not in tag[0]:
            return f"{{% raw %}}{tag[0]}{{% endraw %}}"
        return re.sub(r"\{[{%]+", r'{{ "\g<0>" }}', tag[0])

    return LIQUID.sub(escaped, text)

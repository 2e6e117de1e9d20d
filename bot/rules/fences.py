"""Finds the rule blocks of a page. A block that was meant as a rule is never passed over."""

import re
from collections.abc import Sequence

from markdown_it.token import Token

from bot.errors import InputError

_LABEL = r"[ \t{.]*(?:ya?ml[ \t:,-]+)?rules?(?![\w-])"
_OPENER = re.compile(rf"[\s\u200b>*+\d.)-]*(`{{2,}}|~{{2,}}|'{{3}}|[｀´]{{3}}){_LABEL}[^`]*$", re.I)
_RULE_KEY = re.compile(r"^[ \t]*(?:(metric)|below|above)[ \t]*:", re.I | re.M)
_DATA_LABELS = ("", "yaml", "yml")
_EXAMPLE_LABELS = ("text", "txt", "markdown", "md", "example")


def rule_fences(tokens: Sequence[Token], lines: Sequence[str], source: str) -> list[Token]:
    """The fences to read as rules. Raises if Markdown would hide one by accident."""
    leaves = [token for token in tokens if token.map and token.nesting == 0]
    holders = {index: leaf for leaf in leaves for index in span(leaf)}
    for index, line in enumerate(lines):
        opener = _OPENER.match(line)
        if opener and (fault := _why_hidden(holders.get(index), index, opener[1])):
            raise InputError(fault[0], where=f"{source}:{index + 1}", remedy=fault[1])

    fences, in_comment = [], False
    for leaf in leaves:
        where = f"{source}:{span(leaf).start + 1}"
        if leaf.type in ("inline", "html_block"):
            in_comment = _leaves_comment_open(leaf.content, in_comment)
        elif _is_rule(leaf):
            _check_fence(leaf, where, in_comment)
            fences.append(leaf)
        elif _reads_like_rule(leaf) and _label(leaf) not in _DATA_LABELS + _EXAMPLE_LABELS:
            raise InputError(
                "this block reads like a rule, but isn't marked as one",
                where=where,
                remedy="Open it with ```rule, or with ```text if it is only an example.",
            )
    return fences


def unmarked_fences(tokens: Sequence[Token]) -> list[Token]:
    """Plain or YAML blocks that read like rules. They may be examples, so they aren't errors."""
    return [
        token
        for token in tokens
        if _reads_like_rule(token) and _label(token) in _DATA_LABELS and not _is_rule(token)
    ]


def span(token: Token) -> range:
    """The token's lines, counted from 0."""
    return range(*token.map) if token.map else range(0)


def _label(fence: Token) -> str:
    return fence.info.strip().lower().partition(" ")[0]


def _is_rule(token: Token) -> bool:
    return token.type == "fence" and bool(re.match(_LABEL, token.info, re.I))


def _reads_like_rule(token: Token) -> bool:
    if token.type != "fence" or re.search("```|~~~", token.content):
        return False
    return {bool(metric) for metric in _RULE_KEY.findall(token.content)} == {True, False}


def _is_closed(fence: Token) -> bool:
    body = fence.content.removesuffix("\n").count("\n") + 1 if fence.content else 0
    return len(span(fence)) == body + 2


def _leaves_comment_open(text: str, was_open: bool) -> bool:
    marks = re.findall("<!--|-->", re.sub(r"`[^`]*`", "", text))
    return marks[-1] == "<!--" if marks else was_open


def _check_fence(fence: Token, where: str, in_comment: bool) -> None:
    if not _is_closed(fence):
        remedy = f"End it with a line that holds only {fence.markup}."
        raise InputError("the rule block is never closed", where=where, remedy=remedy)
    if in_comment:
        raise InputError(
            "it isn't clear whether this rule is commented out",
            where=where,
            remedy="Put <!-- on a line of its own after a blank line, or close it before the rule.",
        )


def _why_hidden(holder: Token | None, index: int, marker: str) -> tuple[str, str] | None:
    """What is wrong, and the remedy, unless the line opens a rule or is set aside on purpose."""
    if holder and holder.type == "fence":
        is_quoted = _is_closed(holder) and not marker.startswith(holder.markup)
        if index == span(holder).start or is_quoted:
            return None
        return (
            f"this rule is inside the block opened on line {span(holder).start + 1}",
            f"Close that block with {holder.markup} first.",
        )
    if holder and holder.type == "html_block":
        rows = holder.content.split("\n")
        cut = index - span(holder).start
        if not _leaves_comment_open("\n".join(rows[:cut]), was_open=False):
            return "Markdown reads this rule as part of the HTML above", "Put a blank line first."
        if any("-->" in row for row in rows[cut:]):
            return None
        return "this rule is in a comment that isn't closed", "End the comment with -->."
    return (
        "Markdown doesn't read this as a rule block",
        "Open it with ```rule at the start of the line.",
    )

"""Makes a sound patch, and themes, from a diff that a person or a model wrote freehand."""

import re
from contextlib import suppress

from bot.errors import InputError
from bot.proposals.change import Change
from bot.proposals.patch import Patch
from bot.proposals.themes import themes_of
from bot.rules.strategy import Strategy, parse_strategy

Hunk = list[str]

_FILE_HEADER = re.compile(
    r"^(?:diff --git .*\n)?(?:index .*\n)?--- .*\n\+\+\+ .*$|^(?:```|~~~).*$", re.MULTILINE
)
_HUNK_HEADER = re.compile(r"^@@.*$", re.MULTILINE)


def hunks_of(diff: str) -> list[Hunk]:
    """Their headers are dropped, as the counts in them are so often wrong."""
    parts = _HUNK_HEADER.split(_FILE_HEADER.sub("@@", diff))
    hunks = [
        [
            line if line.startswith(("+", "-", " ")) else f" {line}"
            for line in part.strip("\n").split("\n")
            if not line.startswith("\\ ")
        ]
        for part in parts
    ]
    return [hunk for hunk in hunks if any(line[0] != " " for line in hunk)]


def patch_of(hunks: list[Hunk], path: str) -> bytes:
    lines = [f"--- a/{path}", f"+++ b/{path}"] if hunks else []
    for hunk in hunks:
        lines += [f"@@ -1,{len(_side(hunk, '-'))} +1,{len(_side(hunk, '+'))} @@", *hunk]
    return "".join(f"{line}\n" for line in lines).encode()


def themes_in(hunks: list[Hunk], strategy: Strategy) -> list[str]:
    """The themes it would have today, if its lines can be found in the strategy, made or not."""
    before = after = strategy.text
    for hunk in hunks:
        old, new = _side(hunk, "-"), _side(hunk, "+")
        if changed := _replaced(after, old, new):
            after = changed
        elif changed := _replaced(before, new, old):
            before = changed
    if before != after:
        with suppress(InputError):  # the change would break a rule block
            sides = [parse_strategy(t, strategy.source, strategy.counters) for t in (before, after)]
            patch = Patch.of(Change(strategy.source, before.encode(), after.encode()))
            return themes_of(sides[0], sides[1], patch)
    named = re.findall(r"^.(?:#{2,6} |id: )(.+)", "\n".join(map("\n".join, hunks)), re.MULTILINE)
    return [theme for name in named if (theme := as_theme(name, strategy))]


def as_theme(name: str, strategy: Strategy) -> str:
    """A rule's id as it is, and anything else as a section's heading would be spelled."""
    if name.strip() in (rule.id for rule in strategy.rules):
        return name.strip()
    return "-".join(re.findall(r"\w+", name.casefold()))


def _side(hunk: Hunk, sign: str) -> list[str]:
    return [line[1:] for line in hunk if line[0] in (" ", sign)]


def _replaced(text: str, old: list[str], new: list[str]) -> str | None:
    """None unless the old lines stand in exactly one place."""
    page = "\n" + text.removesuffix("\n") + "\n"
    was, now = ("\n".join(["", *lines, ""]) for lines in (old, new))
    return page.replace(was, now)[1:] if any(old) and page.count(was) == 1 else None

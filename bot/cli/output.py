"""Prints results to stdout and all else to stderr, with escape codes removed.

Every command imports this module, so it imports what it needs only when something is printed.
"""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console


def say(text: str = "") -> None:
    """Prints a result to stdout, with secrets removed."""
    print(_printable(text), flush=True)


def progress(text: str) -> None:
    """Prints a remark that isn't part of the result to stderr, with secrets removed."""
    print(_printable(text), file=sys.stderr, flush=True)


def show_error(text: str) -> None:
    progress(f"error: {text}")


def show_json(result: dict[str, Any]) -> None:
    import json

    print(json.dumps({"version": 1} | result))


def show_list(result: dict[str, Any], lines: Iterable[str], if_empty: str, as_json: bool) -> None:
    """Prints a list as `result` for `--json`, and otherwise as `lines`."""
    if as_json:
        show_json(result)
    else:
        for line in list(lines) or [if_empty]:
            say(line)


def show_styled(text: str, style: str, *, wrap: bool = True) -> None:
    """Prints text in one of rich's styles, such as `bold`. The text is never read as markup."""
    from rich.text import Text

    from bot.text import escape

    console().print(Text(escape.terminal(text), style), soft_wrap=not wrap)


def console() -> "Console":
    """Returns a rich console that adds no highlighting, markup or emoji of its own."""
    from rich.console import Console

    return Console(highlight=False, markup=False, emoji=False)


def _printable(text: str) -> str:
    from bot.text import escape
    from bot.text.secrets import redact

    return escape.terminal(redact(text))

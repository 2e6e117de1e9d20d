"""Results go to stdout and all else to stderr. Nothing is printed with a secret or escape code."""

import json
import sys
from typing import TYPE_CHECKING, Any

from bot.text import escape
from bot.text.secrets import redact

if TYPE_CHECKING:
    from rich.console import Console


def say(text: str = "") -> None:
    print(escape.terminal(redact(text)), flush=True)


def progress(text: str) -> None:
    print(escape.terminal(redact(text)), file=sys.stderr, flush=True)


def show_error(text: str) -> None:
    progress(f"error: {text}")


def show_json(result: dict[str, Any]) -> None:
    print(json.dumps({"version": 1} | result))


def console() -> "Console":
    from rich.console import Console

    return Console(highlight=False, markup=False, emoji=False)

"""The model's text editor, which runs outside the sandbox and so checks every path itself."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import Literal, TypeVar

from pydantic import BaseModel

from bot.errors import CountersignError
from bot.hunter.sandbox.checkout import Checkout
from bot.hunter.sandbox.disk import read_regular
from bot.languages.language import WORK

LARGEST_FILE = 5 * 1024 * 1024
MOST_SHOWN = 30_000
_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # str.splitlines also breaks at form feeds, unlike grep

T = TypeVar("T")


class EditorCall(BaseModel):
    command: Literal["view", "create", "str_replace", "insert"]
    path: str
    view_range: tuple[int, int] | None = None
    file_text: str | None = None
    old_str: str | None = None
    new_str: str | None = None
    insert_line: int | None = None
    insert_text: str | None = None


class EditError(CountersignError):
    reason = "edit-failed"


def edit(checkout: Checkout, call: EditorCall) -> str:
    """Carries out one editor command in a checkout, and returns the answer for the model.

    No command may be running in the checkout: it could swap a folder for a link after the check.
    """
    try:
        path = _locate(checkout, call.path)
        match call.command:
            case "view" if path.is_dir():
                return _listing(path)
            case "view":
                return _numbered(_read_text(path), call.view_range)
            case "create":
                new = _required(call.file_text, "file_text")
                text = _with_line_ends_of(_read_text(path), new) if path.exists() else new
            case "str_replace":
                text = _read_text(path)
                text = _replaced(text, _required(call.old_str, "old_str"), call.new_str or "")
            case "insert":
                given = call.new_str if call.insert_text is None else call.insert_text
                line = _required(call.insert_line, "insert_line")
                text = _inserted(_read_text(path), line, _required(given, "insert_text"))
        content = text.encode(errors="surrogateescape")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise EditError(error.strerror or "It can't be opened", where=call.path) from None
    except (ValueError, RecursionError) as error:
        raise EditError(f"The path or the text isn't valid: {error}") from None
    return f"Saved {call.path}."


def _locate(checkout: Checkout, name: str) -> Path:
    """Returns the host's path for a path from the model, which must lead inside the checkout."""
    inside = PurePosixPath(WORK, name)
    if inside.is_relative_to(WORK):
        path = Path(os.path.realpath(checkout.path / inside.relative_to(WORK)))
        # At a loop of links realpath gives up, and leaves the links after it unresolved.
        steps = (path, *path.parents)
        if path.is_relative_to(checkout.path) and not any(map(Path.is_symlink, steps)):
            return path
    raise EditError(f"{name} leads outside the repository", remedy=f"Use a path under {WORK}.")


def _required(value: T | None, name: str) -> T:
    if value is None:
        raise EditError(f"This command needs `{name}`.")
    return value


def _read_text(path: Path) -> str:
    path.lstat()  # says why, if it isn't there
    content = read_regular(path, LARGEST_FILE)
    if content is None or b"\0" in content:
        raise EditError(f"That isn't a text file of at most {LARGEST_FILE >> 20} MB.")
    return content.decode(errors="surrogateescape")


def _listing(folder: Path) -> str:
    def visible(parent: Path) -> list[Path]:
        return sorted(path for path in parent.iterdir() if not path.name.startswith("."))

    paths = []
    for path in visible(folder):
        paths.append(path)
        if not path.is_symlink() and path.is_dir() and path.name != "node_modules":
            paths += visible(path)
    names = "\n".join(str(path.relative_to(folder)) for path in paths)
    return _clipped(names or "The folder is empty.", "View a folder further down.")


def _numbered(text: str, span: tuple[int, int] | None) -> str:
    lines = _LINE.findall(text)
    if not lines:
        return "The file is empty."
    first, last = span or (1, -1)
    last = len(lines) if last == -1 else last
    if not 1 <= first <= min(last, len(lines)):
        raise EditError(f"`view_range` must be within lines 1 to {len(lines)}.")
    chosen = enumerate((line.rstrip("\r\n") for line in lines[first - 1 : last]), first)
    return _clipped("\n".join(f"{n:6}\t{line}" for n, line in chosen), "Use `view_range`.")


def _clipped(text: str, remedy: str) -> str:
    text = text.encode(errors="surrogateescape").decode(errors="replace")
    return text if len(text) <= MOST_SHOWN else f"{text[:MOST_SHOWN]}\n[Cut short. {remedy}]"


def _replaced(text: str, old: str, new: str) -> str:
    if not old:
        raise EditError("`old_str` is empty.")
    # The model sees no line ends, so either kind matches.
    pattern = r"\r?\n".join(map(re.escape, re.split(r"\r?\n", old)))
    matches = list(re.finditer(pattern, text))
    if not matches:
        raise EditError("`old_str` isn't in the file", remedy="Copy it exactly, with its spaces.")
    if len(matches) > 1:
        what = f"`old_str` is in the file {len(matches)} times"
        raise EditError(what, remedy="Add the lines around it.")
    start, end = matches[0].span()
    return text[:start] + _with_line_ends_of(text, new) + text[end:]


def _inserted(text: str, after: int, new: str) -> str:
    lines = _LINE.findall(text)
    if not 0 <= after <= len(lines):
        raise EditError(f"`insert_line` must be from 0 to {len(lines)}.")
    before, new = "".join(lines[:after]), new.removesuffix("\n").removesuffix("\r")
    new = f"\n{new}" if before and not before.endswith("\n") else f"{new}\n"
    return before + _with_line_ends_of(text, new) + "".join(lines[after:])


def _with_line_ends_of(original: str, text: str) -> str:
    """Gives `text` CRLF line ends if most lines of `original` have them."""
    mostly_crlf = 2 * original.count("\r\n") > original.count("\n")
    return re.sub(r"\r?\n", "\r\n", text) if mostly_crlf else text

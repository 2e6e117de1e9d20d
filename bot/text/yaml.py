"""Reads YAML as plain data of bounded size, and writes YAML that reads back unchanged."""

import io
import re
import sys
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.representer import SafeRepresenter

from bot.errors import InputError
from bot.text import escape
from bot.text.wording import quoted

MAX_LENGTH = 500_000  # of the text, and of its values with every alias expanded
MAX_DEPTH = 20
MAX_VALUES = 20_000  # counted with every alias expanded

_TAG = "tag:yaml.org,2002:"
_TYPED = {_TAG + name for name in ("bool", "int", "float", "timestamp")}
_UNTYPED = {_TAG + name for name in ("str", "map", "seq", "null", "merge", "value")}
_SYNTAX = "Write one `key: value` on each line, and put quotes around a value with : or # in it."
# Word processors and Japanese keyboards put these in, and YAML would take them for letters.
_ODD_SPACE_AFTER_KEY = re.compile(r"^([\w -]+:)[\u00a0\u3000]", re.MULTILINE)
# These start at the margin, so they never touch the lines of a block of text.
_WIDE_COLON = re.compile(r"^([A-Za-z][A-Za-z_ -]*)：", re.MULTILINE)
_ODD_INDENT = re.compile(r"^(?=-?[\u00a0\u3000])[^\S\n]*(?:-[^\S\n])?", re.MULTILINE)
_IN_BRACKETS = re.compile(r"^\w[\w -]*: +[\[{].*", re.MULTILINE)

KeyPath = tuple[str | int, ...]
AsText = bool | Collection[str]
"""Which values stay as typed text: all, none, or those under the given lower-case keys."""


@dataclass(frozen=True)
class Located:
    """A YAML mapping, with the line of its file on which each key stands."""

    data: dict[str, Any]
    lines: Mapping[KeyPath, int]

    def line_of(self, *path: str | int) -> int:
        """Returns the line of a key or of a nested key. An absent key gives its parent's line."""
        while path not in self.lines:
            path = path[:-1]
        return self.lines[path]


def load_mapping(
    text: str, source: str, first_line: int = 1, *, as_text: AsText = False
) -> Located:
    """Parses a YAML mapping. With `as_text`, values such as `1.000` or `007` stay as typed."""
    reader = _Reader(source, first_line, as_text)
    text = _ODD_SPACE_AFTER_KEY.sub(r"\1 ", text)
    root = reader.compose(_with_plain_punctuation(text) if as_text else text)
    if root is None:
        return Located({}, reader.lines)
    if not isinstance(root, MappingNode):
        raise reader.error("expected keys with values", root.start_mark.line)
    return Located(reader.build(root, ()), reader.lines)


def dump(data: Mapping[str, Any]) -> str:
    """Returns the data as block-style YAML, in the order given. A string never spans lines."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Representer
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = sys.maxsize
    stream = io.StringIO()
    yaml.dump(dict(data), stream)
    return stream.getvalue()


def _with_plain_punctuation(text: str) -> str:
    text = _WIDE_COLON.sub(r"\1: ", text)
    text = _ODD_INDENT.sub(lambda found: re.sub(r"\s", " ", found[0]), text)
    return _IN_BRACKETS.sub(lambda found: found[0].replace("\u00a0", " "), text)


class _Reader:
    """Builds plain data from YAML nodes, checks its size, and records the line of each key."""

    def __init__(self, source: str, first_line: int, as_text: AsText) -> None:
        self.source = source
        self.first_line = first_line
        self.as_text = as_text
        self.lines: dict[KeyPath, int] = {(): first_line}
        self.length = 0
        self.yaml = YAML(typ="safe", pure=True)

    def error(self, what: str, offset: int, remedy: str = _SYNTAX) -> InputError:
        return InputError(what, where=f"{self.source}:{self.first_line + offset}", remedy=remedy)

    def check_size(self, depth: int, values: int, offset: int) -> None:
        if depth > MAX_DEPTH:
            problem = f"values are nested more than {MAX_DEPTH} deep"
            raise self.error(problem, offset, "Flatten them.")
        if values > MAX_VALUES or self.length > MAX_LENGTH:
            size = f"{MAX_VALUES:,} values" if values > MAX_VALUES else f"{MAX_LENGTH:,} characters"
            problem = f"there are over {size}, with aliases expanded"
            raise self.error(problem, offset, "Use fewer values or fewer aliases.")

    def compose(self, text: str) -> Any:
        if len(text) > MAX_LENGTH:
            raise self.error(f"the YAML is over {MAX_LENGTH:,} characters long", 0, "Shorten it.")
        yaml = YAML(typ="safe", pure=True)
        yaml.Composer = partial(_BoundedComposer, self)  # type: ignore[assignment]
        try:
            with warnings.catch_warnings(action="ignore"):
                return yaml.compose(text)
        except MarkedYAMLError as error:
            if "\t" in text:  # YAML forbids the tabs that editors put in
                return self.compose(text.expandtabs(4))
            mark = error.problem_mark or error.context_mark
            line = min(mark.line if mark else 0, text.rstrip("\n").count("\n"))
            problem = escape.line(str(error.problem or error.context))
            raise self.error(f"this isn't valid YAML ({problem})", line) from None
        except (YAMLError, ValueError, OverflowError, AssertionError) as error:
            line = text.count("\n", 0, getattr(error, "position", 0))
            problem = escape.line(str(error).partition("\n")[0])
            raise self.error(f"this isn't valid YAML ({problem})", line) from None

    def build(self, node: Node, path: KeyPath) -> Any:
        offset = node.start_mark.line
        self.lines.setdefault(path, self.first_line + offset)
        self.length += len(node.value) if isinstance(node, ScalarNode) else 0
        self.check_size(len(path), len(self.lines), offset)
        if node.tag not in _TYPED and node.tag not in _UNTYPED:
            raise self.error("YAML tags aren't supported", offset, "Put the value in quotes.")
        if isinstance(node, MappingNode):
            return self.mapping(node, path)
        if isinstance(node, SequenceNode):
            return [self.build(child, (*path, index)) for index, child in enumerate(node.value)]
        return self.scalar(node, path)

    def mapping(self, node: MappingNode, path: KeyPath) -> dict[str, Any]:
        data: dict[str, Any] = {}
        for key, value in node.value:
            offset = key.start_mark.line
            if not isinstance(key, ScalarNode):
                raise self.error("a key must be plain text", offset)
            if key.value in data:
                problem = f"the key {quoted(key.value)} appears twice"
                raise self.error(problem, offset, "Keep one of them.")
            self.lines[*path, key.value] = self.first_line + offset
            data[key.value] = self.build(value, (*path, key.value))
        return data

    def is_text(self, path: KeyPath) -> bool:
        if isinstance(self.as_text, bool):
            return self.as_text
        return next(key for key in reversed(path) if isinstance(key, str)).lower() in self.as_text

    def scalar(self, node: Node, path: KeyPath) -> Any:
        if node.tag == _TAG + "null":
            return None
        if node.tag not in _TYPED or self.is_text(path):
            return node.value
        try:
            with warnings.catch_warnings(action="ignore"):
                return self.yaml.constructor.construct_object(node)
        except (YAMLError, ValueError, LookupError, OverflowError):
            problem = f"{quoted(node.value)} is not a valid date or number"
            remedy = "Correct it, or put it in quotes if it is text."
            raise self.error(problem, node.start_mark.line, remedy) from None


class _BoundedComposer(Composer):
    """A YAML composer that stops at a size limit, as parsing the rest could take many seconds."""

    def __init__(self, reader: _Reader, loader: YAML) -> None:
        super().__init__(loader)
        self.check_size = reader.check_size
        self.levels = self.values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.values += index is not None  # a key has no index
        self.check_size(self.levels, self.values, self.parser.peek_event().start_mark.line)
        self.levels += 1
        node = super().compose_node(parent, index)
        self.levels -= 1
        return node


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> ScalarNode:
        # Only double quotes carry every character. Readers of YAML 1.1 take yes and no for flags.
        needs_no_quotes = text.isprintable() and not re.fullmatch("(?i)yes|no|on|off", text)
        return self.represent_scalar(_TAG + "str", text[:], style=None if needs_no_quotes else '"')


_Representer.add_representer(str, _Representer.represent_text)
_Representer.add_multi_representer(str, _Representer.represent_text)

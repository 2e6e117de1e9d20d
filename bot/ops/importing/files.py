"""Opens a file of metrics, and tells its form by what it holds rather than by its name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from bot.errors import InputError
from bot.ops.importing import rows, table_file
from bot.rules.rows import json_file
from bot.rules.rows.cells import Row
from bot.text.decode import decode_pieces

MAX_FILE_BYTES = 100_000_000

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# These lines are emptied, not removed, so that the others keep their numbers.
_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*(?://|#).*", re.MULTILINE)


def check_row_counts(paths: Sequence[Path], chosen: Mapping[str, str]) -> None:
    """Counts the files' rows ahead, as reading up to the limit would take about a minute."""
    if sum(max(text.count("{"), text.count("\n")) for text in map(_text, paths)) <= rows.MAX_ROWS:
        return
    found = 0
    for path in paths:
        text = _FENCE.sub("", _text(path))
        if bare := _json_in(text):
            found += json_file.count_rows(bare, rows.MAX_ROWS - found)
        elif text.strip():
            found += table_file.count_rows(text, str(path), chosen)
        rows.check_row_count(found, str(path))


def read_rows(path: Path, chosen: Mapping[str, str]) -> Iterator[Row]:
    return rows_of(_text(path), str(path), chosen)


def rows_of(text: str, source: str, chosen: Mapping[str, str]) -> Iterator[Row]:
    text = _FENCE.sub("", text)
    if not text.strip():
        return iter(())
    if bare := _json_in(text):
        return json_file.read(bare, source)
    return table_file.read(text, source, chosen)


def _json_in(text: str) -> str | None:
    bare = json_file.without_titles(_COMMENT.sub("", text))
    return bare if json_file.is_json(bare) else None


def _text(path: Path) -> str:
    where = str(path)
    if not path.is_file():
        raise InputError("there is no such file", where=where, remedy="Check the path.")
    if path.stat().st_size > MAX_FILE_BYTES:
        problem = f"the file is larger than {MAX_FILE_BYTES // 1_000_000} MB"
        raise InputError(problem, where=where, remedy="Split it, and import each part.")
    try:
        with path.open("rb") as stream:
            if stream.peek().startswith(_WORKBOOKS):
                remedy = "Save the sheet as CSV."
                raise InputError("this is a workbook or an archive", where=where, remedy=remedy)
            return "".join(decode_pieces(stream, where))
    except OSError as error:
        problem = f"the file can't be read ({error.strerror})"
        raise InputError(problem, where=where, remedy="Check its permissions.") from None

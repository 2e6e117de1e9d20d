"""Opens a file of metrics, and tells its form by what it holds rather than by its name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from bot.errors import InputError
from bot.ops.importing import json_file, table_file
from bot.ops.importing.rows import Row, check_row_count
from bot.text.decode import decode_pieces

MAX_FILE_BYTES = 100_000_000

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# These lines are emptied, not removed, so that the others keep their numbers.
_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*(?://|#).*", re.MULTILINE)


def check_json_lines(paths: Sequence[Path]) -> None:
    """Counts their rows ahead, as reading up to the limit would take about a minute."""
    rows = 0
    for path in paths:
        rows += ("\n" + _text(path)).count("\n{")
        check_row_count(rows, str(path))


def read_rows(path: Path, chosen: Mapping[str, str]) -> Iterator[Row]:
    return rows_of(_text(path), str(path), chosen)


def rows_of(text: str, source: str, chosen: Mapping[str, str]) -> Iterator[Row]:
    text = _FENCE.sub("", text)
    if not text.strip():
        return iter(())
    if json_file.is_json(bare := json_file.without_titles(_COMMENT.sub("", text))):
        return json_file.read(bare, source)
    return table_file.read(text, source, chosen)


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

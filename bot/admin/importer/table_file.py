"""The rows of CSV and TSV, with titles above the header and totals below."""

import csv
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise

from bot.errors import InputError
from bot.ops.importing import ga4_export
from bot.ops.importing.rows import check_row_count
from bot.ops.importing.tables import Line, is_total, row_of
from bot.rules.rows import columns
from bot.rules.rows.cells import Row
from bot.rules.wording import quoted
from bot.text.decode import MAX_LINE_LENGTH, check_lengths

MAX_LINES_ABOVE_HEADER = 5_000  # a GA4 export can open with many tables of other things
MAX_LENGTH_ABOVE_HEADER = 1_000_000

_DELIMITERS = ",\t;|"
# A footer opens with two words. With another delimiter in it, it may be a row that wasn't split.
_FOOTER = re.compile(r"[^\W\d_]+:? [^\W\d_][^,;|\t]*$")


def read(text: str, source: str, chosen: Mapping[str, str]) -> Iterator[Row]:
    lines = text.split("\n")
    check_lengths(lines, source)
    top, delimiter, is_ga4 = _find_header(lines, source, chosen)
    table = list(_split(lines, top, delimiter, source))
    if not is_ga4:
        return _plain_tables(table, source, chosen)
    above = [(number, _loosely(line, delimiter)) for number, line in enumerate(lines[:top], 1)]
    return ga4_export.read([*above, *table], source, chosen)


def count_rows(text: str, source: str, chosen: Mapping[str, str]) -> int:
    lines = text.split("\n")
    top, delimiter, _ = _find_header(lines, source, chosen)
    return sum(any(cells) for _, cells in _split(lines, top, delimiter, source)) - 1


def _find_header(
    lines: Sequence[str], source: str, chosen: Mapping[str, str]
) -> tuple[int, str, bool]:
    """The header's index, its delimiter, and whether the file is GA4's."""
    remedy = "Add a header like date,id,views, or name the columns with --column FIELD=NAME."
    has_period = False
    above = accumulate(map(len, lines[:MAX_LINES_ABOVE_HEADER]), initial=0)
    for index, (line, length) in enumerate(zip(lines, above, strict=False)):
        if length > MAX_LENGTH_ABOVE_HEADER:
            break
        has_period = has_period or bool(ga4_export.bounds(line.lstrip('"')))
        for delimiter in (each for each in _DELIMITERS if each in line):
            cells = _loosely(line, delimiter)
            is_ga4 = has_period or columns.is_from_ga4(cells) or ga4_export.is_split(cells)
            if ga4_export.is_header(cells, chosen) if is_ga4 else _is_header(cells, chosen):
                return index, delimiter, is_ga4
            totals = list(filter(is_total, cells))
            if totals and columns.match(cells, chosen).keys() & {"id", "path", "title"}:
                option = f"--column views={shlex.quote(totals[0][:60])}"
                remedy = f"If {quoted(totals[0])} holds views, add {option}."
    raise InputError(
        "no line names a column of ids or pages and one of views, reactions or comments",
        where=f"{source}:1",
        remedy=remedy,
    )


def _loosely(line: str, delimiter: str) -> list[str]:
    """The cells of a line that may be free text, whose quotes need not pair up."""
    if line.lstrip('"').startswith("#"):
        comment = line.rstrip(f"{delimiter} ").strip('"')
        if ga4_export.bounds(comment):
            return [comment]
    cells = next(csv.reader([line[:20_000]], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells] or [""]


def _is_header(cells: Sequence[str], chosen: Mapping[str, str]) -> bool:
    fields = columns.match(cells, chosen).keys()
    return bool(fields & {"id", "path"} and fields & columns.COUNTERS)


def _split(lines: Sequence[str], top: int, delimiter: str, source: str) -> Iterator[Line]:
    rest = (f"{line.rstrip(' ')}\n" for line in lines[top:])
    reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
    csv.field_size_limit(MAX_LINE_LENGTH)  # a column that isn't read may hold whole articles
    number, rows = top + 1, -1  # the header is not a row
    try:
        for cells in reader:
            rows += any(cells)
            check_row_count(rows, source)
            yield number, [cell.strip().lstrip("\ufeff") for cell in cells] or [""]
            number = top + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"the row can't be split into cells ({error})",
            where=f"{source}:{number}",
            remedy='Close each quoted cell, and write a quote inside one as "".',
        ) from None


def _plain_tables(lines: list[Line], source: str, chosen: Mapping[str, str]) -> Iterator[Row]:
    """Files that were joined repeat their header, and not always with its columns in one order."""
    names = set(map(columns.key, lines[0][1])) - {""}
    starts = [
        index
        for index, (_, cells) in enumerate(lines)
        if not index
        or (columns.key(cells[0]) in names and _is_header(cells, chosen))
        or cells == lines[0][1]
    ]
    for start, stop in pairwise([*starts, len(lines)]):
        yield from _one_table(lines[start:stop], source, chosen)


def _one_table(table: list[Line], source: str, chosen: Mapping[str, str]) -> Iterator[Row]:
    (_, header), *rest = table
    fields = columns.match(header, chosen)
    identity = (fields.get("id") or fields["path"])[0]
    body = [
        (number, cells)
        for number, cells in rest
        if not (_is_empty(cells) or _is_remark(cells) or _is_total(cells, identity))
    ]
    while body and not any(body[-1][1][1:]) and _FOOTER.match(body[-1][1][0]):
        body.pop()
    if body and all(len(cells) == len(header) + 1 and not cells[-1] for _, cells in body):
        header = [*header, ""]  # every row ends with a delimiter
    return (row_of(source, number, header, cells) for number, cells in body)


def _is_empty(cells: Sequence[str]) -> bool:
    """Or a line of dashes, as under the header of a Markdown table."""
    return not "".join(cells).strip("-:=+")


def _is_remark(cells: Sequence[str]) -> bool:
    return cells[0].startswith("#") and not any(cells[1:])


def _is_total(cells: Sequence[str], identity: int) -> bool:
    """An article may be called Total, but then it has an id or a path."""
    labels = cells[identity : identity + 1]
    return any(map(is_total, labels if any(labels) else cells))

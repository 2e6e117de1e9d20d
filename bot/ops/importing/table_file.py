"""The rows of CSV and TSV, with titles above the header, totals below, and GA4's many tables."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from bot.errors import InputError
from bot.ops.importing import columns
from bot.ops.importing.rows import Period, Row, check_row_count
from bot.text.decode import MAX_LINE_LENGTH, check_lengths

MAX_LINES_ABOVE_HEADER = 5_000  # a GA4 export can open with many tables of other things
MAX_LENGTH_ABOVE_HEADER = 1_000_000

_DELIMITERS = ",\t;|"
_TOTALS = columns.keys(
    "total, totals, grand total, subtotal, sum, totales, total general, total geral, totais,"
    " suma, soma, average, promedio, 合計, 総計, 小計, 計, 平均"
)
_BOUNDS = {
    "start": columns.keys("start date, fecha de inicio, data de início, 開始日"),
    "end": columns.keys(
        "end date, fecha de finalización, fecha de fin, data de término, data de fim,"
        " data de conclusão, data final, 終了日"
    ),
}
# A footer opens with two words. With another delimiter in it, it may be a row that wasn't split.
_FOOTER = re.compile(r"[^\W\d_]+:? [^\W\d_][^,;|\t]*$")
_LABELLED = re.compile(r"#([^:：]*)[:：](.*)")
_RANGE = re.compile(r"#\s*(\d{8})\s*-\s*(\d{8})")  # how an exploration gives its period

_Line = tuple[int, list[str]]


def read(text: str, source: str, chosen: Mapping[str, str]) -> Iterator[Row]:
    lines = text.split("\n")
    check_lengths(lines, source)
    top, delimiter, header = _find_header(lines, source, chosen)
    # Titles are free text, so their quotes need not pair up.
    above = [
        (n, [line.rstrip(f"{delimiter} ").strip('"')]) for n, line in enumerate(lines[:top], 1)
    ]
    table = list(_split(lines, top, delimiter, source))
    if columns.is_from_ga4(header) or any(_bounds(cells[0]) for _, cells in above):
        return _ga4_tables([*above, *table], source, chosen)
    return _plain_tables(table, source, chosen)


def _find_header(
    lines: Sequence[str], source: str, chosen: Mapping[str, str]
) -> tuple[int, str, list[str]]:
    above = accumulate(map(len, lines[:MAX_LINES_ABOVE_HEADER]), initial=0)
    for index, (line, length) in enumerate(zip(lines, above, strict=False)):
        if length > MAX_LENGTH_ABOVE_HEADER:
            break
        for delimiter in (each for each in _DELIMITERS if each in line):
            cells = next(csv.reader([line[:20_000]], delimiter=delimiter, skipinitialspace=True))
            if _is_header(cells, chosen):
                return index, delimiter, cells
    raise InputError(
        "no line names a column of ids or page paths and one of views, reactions or comments",
        where=f"{source}:1",
        remedy="Add a header like date,id,views, or name the columns with --column FIELD=NAME.",
    )


def _is_header(cells: Sequence[str], chosen: Mapping[str, str]) -> bool:
    fields = columns.match(cells, chosen).keys()
    return bool(fields & {"id", "path"} and fields & columns.COUNTERS)


def _split(lines: Sequence[str], top: int, delimiter: str, source: str) -> Iterator[_Line]:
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


def _plain_tables(lines: list[_Line], source: str, chosen: Mapping[str, str]) -> Iterator[Row]:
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


def _one_table(table: list[_Line], source: str, chosen: Mapping[str, str]) -> Iterator[Row]:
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
    return (_row(f"{source}:{number}", header, cells) for number, cells in body)


def _is_empty(cells: Sequence[str]) -> bool:
    """Or a line of dashes, as under the header of a Markdown table."""
    return not "".join(cells).strip("-:=+")


def _is_remark(cells: Sequence[str]) -> bool:
    return cells[0].startswith("#") and not any(cells[1:])


def _is_total(cells: Sequence[str], identity: int) -> bool:
    """An article may be called Total, but then it has an id or a path."""
    labels = cells[identity : identity + 1]
    return any(
        not cell.startswith("/") and columns.key(cell.partition("(")[0]) in _TOTALS
        for cell in (labels if any(labels) else cells)
    )


def _ga4_tables(lines: list[_Line], source: str, chosen: Mapping[str, str]) -> Iterator[Row]:
    period, header = Period(), None
    for number, cells in lines:
        if cells[0].startswith("#"):
            period, header = replace(period, table=number, **_bounds(cells[0])), None
        elif _is_header(cells, chosen):
            period, header = replace(period, table=number), cells
        elif any(columns.key(cell) == "datecomparison" for cell in header or ()):
            remedy = "Export the report without a comparison."
            raise InputError("two periods share a table", where=f"{source}:{number}", remedy=remedy)
        elif header and _is_page(cells, header, chosen):
            yield _row(f"{source}:{number}", header, cells, period)


def _is_page(cells: Sequence[str], header: Sequence[str], chosen: Mapping[str, str]) -> bool:
    """Totals, `(not set)` and the rows of a table of something else have no path."""
    places = columns.match(header, chosen).get("path", [0])
    return "/" in "".join(cells[places[0] : places[0] + 1])


def _bounds(comment: str) -> dict[str, str]:
    if both := _RANGE.match(comment):
        return {"start": both[1], "end": both[2]}
    if found := _LABELLED.match(comment):
        label = columns.key(found[1])
        return {bound: found[2].strip() for bound, names in _BOUNDS.items() if label in names}
    return {}


def _row(where: str, header: list[str], cells: list[str], period: Period | None = None) -> Row:
    if len(cells) != len(header):  # the cells have shifted, so any of them could be misread
        raise InputError(
            f"the header has {len(header)} cells, and this row has {len(cells)}",
            where=where,
            remedy="Quote any value that holds the delimiter, and leave unknown cells empty.",
        )
    return Row(where, tuple(header), cells, period)

"""The rows of GA4's CSV exports: reports of many tables, and explorations with split columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from bot.errors import InputError
from bot.ops.importing.tables import Line, is_total, row_of
from bot.rules.rows import columns
from bot.rules.rows.cells import Period, Row
from bot.rules.wording import listed, quoted

_BOUNDS = {
    "start": columns.keys("start date, fecha de inicio, data de início, 開始日"),
    "end": columns.keys(
        "end date, fecha de finalización, fecha de fin, data de término, data de fim,"
        " data de conclusão, data final, 終了日"
    ),
}
_DEVICES = columns.keys("desktop, mobile, tablet, smart tv, (not set), (other)")
_LABELLED = re.compile(r"#([^:：]*)[:：](.*)")
_RANGE = re.compile(r"#\s*(\d{8})\s*-\s*(\d{8})")  # how an exploration gives its period


def bounds(comment: str) -> dict[str, str]:
    """The start or the end of the period, or both, if this comment gives them."""
    if both := _RANGE.match(comment):
        return {"start": both[1], "end": both[2]}
    if found := _LABELLED.match(comment):
        label = columns.key(found[1])
        return {bound: found[2].strip() for bound, names in _BOUNDS.items() if label in names}
    return {}


def is_header(cells: Sequence[str], chosen: Mapping[str, str]) -> bool:
    """Whether these cells head a table of pages and their views."""
    fields = columns.match(cells, chosen).keys()
    return bool(fields & {"id", "path", "title"} and (fields & columns.COUNTERS or is_split(cells)))


def is_split(header: Sequence[str]) -> bool:
    """Whether a page's views stand in several columns, which the line above tells apart."""
    fields = columns.match(header, {})
    views = {header[place] for place in fields.get("views", ())}
    is_repeated = len(views) == 1 and len(fields["views"]) > 1
    return is_repeated and bool(fields.keys() & {"path", "title"})


def read(lines: Sequence[Line], source: str, chosen: Mapping[str, str]) -> Iterator[Row]:
    """A report may count the same views by path and by title. Then only the paths are read."""
    rows = list(_rows(lines, source, chosen))
    by_title = {
        names
        for names in {row.names for row in rows}
        if columns.match(names, chosen).keys().isdisjoint({"id", "path"})
    }
    return iter([row for row in rows if row.names not in by_title] or rows)


def _rows(lines: Sequence[Line], source: str, chosen: Mapping[str, str]) -> Iterator[Row]:
    period, table, above, after_gap = Period(), None, list[str](), False
    for number, cells in lines:
        if not any(cells):
            after_gap = True
            continue
        has_views = table is not None and table.has_views(cells)
        if cells[0].startswith("# " if has_views else "#"):  # a page may be called `#1 tip`
            period, table = replace(period, table=number, **bounds(cells[0])), None
        elif not has_views and is_header(cells, chosen):
            period = replace(period, table=number)
            table = _Table(cells, above, chosen, f"{source}:{number}")
        elif table and after_gap and not has_views and not table.is_by_path:
            table = None  # the header of a table of something else
        elif table:
            yield from table.rows(cells, source, number, period)
        above, after_gap = cells, False


class _Table:
    def __init__(
        self, header: list[str], above: list[str], chosen: Mapping[str, str], where: str
    ) -> None:
        if any(columns.key(cell) == "datecomparison" for cell in (*header, *above[:1])):
            remedy = "Export the report without a comparison."
            raise InputError("two periods share a table", where=where, remedy=remedy)
        self.headers = [header]
        """The names under which each row is read, once for each. Its views are then added up."""
        if is_split(header):
            self.headers = _unsplit(header, above, chosen, where)
        fields = columns.match(self.headers[0], chosen)
        self.identity = (fields.get("id") or fields.get("path") or fields["title"])[0]
        self.is_by_path = "path" in fields and "id" not in fields
        self.views = next(fields[name][0] for name in columns.COUNTERS if name in fields)

    def has_views(self, cells: Sequence[str]) -> bool:
        return len(cells) > self.views and cells[self.views][:1].isdigit()

    def rows(self, cells: list[str], source: str, number: int, period: Period) -> Iterator[Row]:
        """Totals and `(not set)` are no pages."""
        page = "".join(cells[self.identity : self.identity + 1])
        if "/" in page if self.is_by_path else _is_title(page) and any(cells[1:]):
            for header in self.headers:
                yield row_of(source, number, header, cells, period)


def _is_title(cell: str) -> bool:
    return bool(cell) and cell not in ("(not set)", "(other)") and not is_total(cell)


def _unsplit(
    header: list[str], above: list[str], chosen: Mapping[str, str], where: str
) -> list[list[str]]:
    """A header for each column of views that counts: the chosen one, the total, or each device."""
    places = columns.match(header, {})["views"]
    labels = {place: "".join(above[place : place + 1]) for place in places}
    wanted = columns.key(chosen.get("views", ""))
    named = [place for place in places if wanted and columns.key(labels[place]) == wanted]
    counted = (named or [place for place in places if is_total(labels[place])])[-1:]
    if not counted and _DEVICES.issuperset(map(columns.key, labels.values())):
        counted = places
    if not counted or (wanted and not named and wanted != columns.key(header[places[0]])):
        names = [quoted(label) for label in labels.values() if label[:1].isalpha()]
        remedy = "Keep one of them, or export the table with its totals."
        if names:
            remedy = f"Choose one with --column views=NAME: {listed(names)}."
        raise InputError("the views stand in several columns", where=where, remedy=remedy)
    views = chosen.get("views", header[places[0]])
    return [
        [views if at == place else "" if at in places else name for at, name in enumerate(header)]
        for place in counted
    ]

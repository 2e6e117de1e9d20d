"""Turns rows into readings, one for each article and day, and notes whatever it had to assume."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date

from bot.errors import InputError
from bot.ops.importing import columns
from bot.ops.importing.articles import Article, identify, page_path
from bot.ops.importing.cells import Cells
from bot.ops.importing.choices import Choices
from bot.ops.importing.marks import Marks
from bot.ops.importing.rows import Period, Row, check_row_count
from bot.rules.wording import count, quoted, suggestion
from bot.workspace.readings import Reading

Key = tuple[date, str]


@dataclass
class Batch:
    choices: Choices
    articles: Mapping[str, Article] | None = None
    readings: dict[Key, Reading] = field(default_factory=dict)
    starts: dict[Key, tuple[date | None, str]] = field(default_factory=dict)
    """For each reading from GA4: the first day that it counts, if known, and its line."""
    _remarks: Counter[str] = field(default_factory=Counter)
    _first_lines: dict[date, str] = field(default_factory=dict)
    _names: set[str] = field(default_factory=set)

    @property
    def notes(self) -> list[str]:
        return [f"{count(rows, 'rows')}: {remark}." for remark, rows in self._remarks.items()]

    def add(self, rows: Iterable[Row]) -> None:
        """One file's rows."""
        tables: dict[Period, dict[Key, tuple[Reading, str]]] = {}
        marks = Marks()
        for row in rows:
            cells = Cells(row, self.choices)
            self._names.update(row.names)
            if not (reading := self._reading(cells)):
                continue
            marks.check(cells)
            if row.period:
                _add_up(tables.setdefault(row.period, {}), reading, row.where)
            else:
                self._keep(reading, row.where, is_dated=cells.value("date") is not None)
        for period, table in tables.items():
            for key, (reading, where) in table.items():
                self._keep(reading, where, is_dated=False)
                start = self.choices.date_of(period.start, where) if period.start else None
                self.starts[key] = start, where
                self._remarks[
                    f"GA4's views from {start or 'the start of the report'} to {reading.date} are"
                    " taken as lifetime views, which is wrong for a page that is any older"
                ] += 1

    def check_choices_were_used(self) -> None:
        """An option that changed nothing means that the file isn't read as its owner expects."""
        if self.choices.day and self._first_lines and self.choices.day not in self._first_lines:
            day, where = next(iter(self._first_lines.items()))
            raise InputError(
                f"this was read on {day}, and --date says {self.choices.day}",
                where=where,
                remedy="Leave out --date. If the file's dates are those of publication, "
                "add --column published_at=NAME.",
            )
        for name in self.choices.columns.values():
            if columns.key(name) not in map(columns.key, self._names):
                remedy = suggestion(name, sorted(self._names))
                problem = f"there is no column {quoted(name)}"
                raise InputError(problem, where="--column", remedy=remedy)

    def _reading(self, cells: Cells) -> Reading | None:
        if cells.is_unpublished:
            self._remarks["left out, as drafts or private"] += 1
            return None
        if not (article := self._article(cells)):
            self._remarks["left out, as pages that are not among the articles"] += 1
            return None
        missing = [name for name in columns.COUNTERS if name not in cells.fields]
        if len(missing) == len(columns.COUNTERS):
            remedy = "Give views, reactions or comments, or name one with --column views=NAME."
            raise InputError("the row has no counters", where=cells.row.where, remedy=remedy)
        if missing:
            self._remarks[f"no column of {' or '.join(missing)}, so unknown"] += 1
        tags = cells.tags()
        return Reading(
            date=self._day(cells),
            id=article.id,
            title=article.title or cells.text("title"),
            published_at=cells.published_at() or article.published_at,
            views=cells.count("views"),
            reactions=cells.count("reactions"),
            comments=cells.count("comments"),
            tags=article.tags if tags is None else tags,
        )

    def _article(self, cells: Cells) -> Article | None:
        if given := cells.id():
            return Article(page_path(given) if given.startswith("/") else given)
        if "id" not in cells.fields and (address := cells.text("path")):
            return identify(address, self.articles, self.choices.platform, cells.row.where)
        remedy = "Give the platform's id, or name its column with --column id=NAME."
        raise InputError("the row has no id", where=cells.row.where, remedy=remedy)

    def _day(self, cells: Cells) -> date:
        # In GA4's reports a date column only splits the period, and its rows are added up.
        own = cells.row.period.end if cells.row.period else cells.value("date")
        day = self.choices.day_read(own, cells.row.where)
        self._first_lines.setdefault(day, cells.row.where)
        return day

    def _keep(self, reading: Reading, where: str, *, is_dated: bool) -> None:
        key = reading.date, reading.id
        if earlier := self.readings.get(key):
            if reading.contradicts(earlier) and not is_dated:
                raise InputError(
                    f"{quoted(reading.id)} is here twice for {reading.date}, with other figures",
                    where=where,
                    remedy="Remove one, or name a column of dates with --column date=NAME.",
                )
            self._remarks["the same article and day again, where the last value counts"] += 1
            reading = reading.over(earlier)
        self.readings[key] = reading
        check_row_count(len(self.readings), where)


def _add_up(table: dict[Key, tuple[Reading, str]], reading: Reading, where: str) -> None:
    """GA4 splits a page's views by query string, trailing slash and any second dimension."""
    key = reading.date, reading.id
    if key in table:
        first, where = table[key]
        views = [each.views for each in (first, reading) if each.views is not None]
        reading = replace(first, views=sum(views) if views else None)
    table[key] = reading, where

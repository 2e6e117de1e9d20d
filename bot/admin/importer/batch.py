"""Turns rows into readings, one for each article and day, and notes what had to be assumed.

A row that names its page by address or by title gets the id that the Observer uses for the page.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

from bot.admin.importer.options import ImportOptions, check_row_count
from bot.errors import InputError
from bot.platforms import PLATFORMS
from bot.platforms.replies import page_of, site_of
from bot.rules.rows import columns
from bot.rules.rows.cells import (
    Cells,
    ColumnsDiffer,
    DateReader,
    DecimalMarkCheck,
    ReportPeriod,
    Row,
    UnknownDateOrder,
)
from bot.text.wording import count, listed, quoted, suggestion
from bot.workspace.metrics import Reading

_SITE = re.compile(r"^\w+://[^/]*|^[\w.-]+\.[a-z]{2,}(?=/)", re.IGNORECASE)
# What stands between a page's own title and its site's name.
_TITLE_SEPARATOR = re.compile(r" ?[|•·»] ?| [-–—/] |:+ ")

MAX_TEXT_LENGTH = 2_000

Key = tuple[date, str]


@dataclass(frozen=True)
class Article:
    id: str
    title: str | None = None
    published_at: str | None = None
    tags: tuple[str, ...] | None = None
    host: str = ""


class TitleIndex:
    """Finds an article by its page's title, to which a site usually adds its own name."""

    def __init__(self, articles: Iterable[Article] = ()) -> None:
        self._known: dict[str, dict[str, Article]] = defaultdict(dict)
        for article in articles:
            self._known[_folded_title(article.title or "")][article.id] = article

    def __bool__(self) -> bool:
        return bool(self._known)

    def find(self, page_title: str) -> Article | None:
        """Returns the article with this page title, or None if no article or several have it."""
        whole = _folded_title(page_title)
        for title in (whole, *sorted(filter(None, _without_site(whole)), key=len, reverse=True)):
            # The home page's title is the site's name, which is a part of every other title.
            articles = self._known.get(title, {}).values()
            found = [article for article in articles if article.id != "/" or title == whole]
            if found:
                return found[0] if len(found) == 1 else None
        return None


@dataclass
class Batch:
    """The readings of one import, collected from any number of files."""

    options: ImportOptions
    articles: Mapping[str, Article] | None = None
    """The articles that were given with `--articles`, by page path."""
    load_titles: Callable[[], TitleIndex] = TitleIndex
    """Loads the known titles. It reads the whole history, so only tables by title call it."""
    readings: dict[Key, Reading] = field(default_factory=dict)
    starts: dict[Key, tuple[date | None, str]] = field(default_factory=dict)
    """For each reading from GA4: the first day that it counts, if known, and its file and line."""
    _remarks: Counter[str] = field(default_factory=Counter)
    _examples: dict[str, dict[str, None]] = field(default_factory=dict)
    """The pages or articles that a remark is about, by remark."""
    _first_lines: dict[date, str] = field(default_factory=dict)
    _names: set[str] = field(default_factory=set)
    _unread: dict[str, None] = field(default_factory=dict)
    _first_host: str = ""

    @cached_property
    def titles(self) -> TitleIndex:
        return self.load_titles()

    @property
    def notes(self) -> list[str]:
        """Sentences for the owner about what was assumed or left out."""
        notes = []
        for remark, rows in self._remarks.items():
            names = listed([*map(quoted, self._examples.get(remark, ()))])
            notes.append(f"{count(rows, 'rows')}: {remark}{f' ({names})' if names else ''}.")
        if self._unread:
            notes.append(f"These columns are not read: {listed([*map(quoted, self._unread)], 30)}.")
        return notes

    def add(self, rows: Iterable[Row]) -> None:
        """Adds the readings in one file's rows."""
        tables: dict[ReportPeriod, dict[Key, tuple[Reading, str]]] = {}
        marks, dates = DecimalMarkCheck(), DateReader(self.options.zone, self.options.day_first)
        try:
            for cells in _with_date_order_settled(map(self.options.cells, rows), dates):
                row = cells.row
                self._names.update(row.names)
                self._unread |= dict.fromkeys(cells.layout.unread)
                if not (reading := self._reading(cells, dates)):
                    continue
                marks.check(cells)
                if row.period:
                    _add_up(tables.setdefault(row.period, {}), reading, row.where)
                else:
                    self._add_reading(reading, row.where, is_dated=cells.value("date") is not None)
        except ColumnsDiffer as error:
            error.remedy = f"Choose one with --column {error.field}=NAME, or remove the other."
            raise
        for period, table in tables.items():
            for key, (reading, where) in table.items():
                self._add_reading(reading, where, is_dated=False)
                start = self.options.date_of(period.start, where, dates) if period.start else None
                self.starts[key] = start, where
                self._remarks[
                    f"GA4's views from {start or 'the start of the report'} to {reading.date} are"
                    " taken as lifetime views, which is wrong for a page that is any older"
                ] += 1

    def check_options_were_used(self) -> None:
        """Refuses a `--date` or `--column` that had no effect, as the owner expected one."""
        if self.options.day and self._first_lines and self.options.day not in self._first_lines:
            day, where = next(iter(self._first_lines.items()))
            raise InputError(
                f"this was read on {day}, and --date says {self.options.day}",
                where=where,
                remedy="Leave out --date. If the file's dates are those of publication, "
                "add --column published_at=NAME.",
            )
        for name in self.options.columns.values():
            if columns.key(name) not in map(columns.key, self._names):
                remedy = suggestion(name, sorted(self._names))
                problem = f"there is no column {quoted(name)}"
                raise InputError(problem, where="--column", remedy=remedy)

    def _note(self, remark: str, name: str) -> None:
        self._remarks[remark] += 1
        self._examples.setdefault(remark, {})[name] = None

    def _reading(self, cells: Cells, dates: DateReader) -> Reading | None:
        if cells.is_unpublished:
            self._remarks["left out, as drafts or private"] += 1
            return None
        if not (article := self._article(cells)):
            return None
        missing = [name for name in columns.COUNTERS if name not in cells.fields]
        if len(missing) == len(columns.COUNTERS):
            remedy = "Give views, reactions or comments, or name one with --column views=NAME."
            raise cells.error(f"the row has no counters{cells.layout.in_brackets}", remedy)
        if missing:
            self._remarks[f"no column of {' or '.join(missing)}, so unknown"] += 1
        tags = cells.tags()
        reading = Reading(
            date=self._day(cells, dates),
            id=article.id,
            title=article.title or cells.text("title"),
            published_at=self.options.published_at(cells, dates) or article.published_at,
            views=cells.count("views"),
            reactions=cells.count("reactions"),
            comments=cells.count("comments"),
            tags=article.tags if tags is None else tags,
        )
        texts = {"id": reading.id, "title": reading.title, "tags": ",".join(reading.tags or ())}
        for name in (name for name, text in texts.items() if len(text or "") > MAX_TEXT_LENGTH):
            problem = f"`{name}` is over {MAX_TEXT_LENGTH:,} characters long"
            raise cells.error(problem, "Look for a quote that is never closed.")
        return reading

    def _article(self, cells: Cells) -> Article | None:
        """Returns a row's article. A page that isn't one of this domain's is noted, and is None."""
        given = cells.id()
        if given and not given.startswith("/"):
            return Article(given)
        address = given or ("id" not in cells.fields and cells.text("path"))
        if not self._is_own_site(cells, address or ""):
            return None
        if given:
            return Article(_page_path(given))
        if address:
            if not (found := self._article_at(address, cells.row.where)):
                self._note("left out, as pages that are not among the articles", address)
            return found
        if cells.row.period and (title := cells.text("title")):
            return self._article_by_title(title, cells.row.where)
        remedy = "Give the platform's id, or name its column with --column id=NAME."
        raise cells.error(f"the row has no id{cells.layout.in_brackets}", remedy)

    def _is_own_site(self, cells: Cells, address: str) -> bool:
        """Whether a row's page is on this domain's site. One GA4 property may serve several."""
        host = site_of(cells.text("host") or "") or _host_in(address)
        if host and self.options.hosts and host not in self.options.hosts:
            own = " or ".join(self.options.hosts)
            self._note(f"left out, as not on {own}; --host names another site", host)
            return False
        self._first_host = self._first_host or host
        if host and not self.options.hosts and host != self._first_host:
            raise cells.error(
                f"there are pages of both {quoted(self._first_host)} and {quoted(host)}",
                "Name this domain's own site with --host NAME.",
            )
        return True

    def _article_at(self, address: str, where: str) -> Article | None:
        """Returns the article at a page's address, or None if the page is not an article."""
        if address.startswith("("):  # such as (not set) and (other)
            return None
        path, platform = _page_path(address), self.options.platform
        if self.articles is not None:
            return self.articles.get(path)
        if not platform:
            return Article(path)
        if id_in_path := PLATFORMS[platform].id_in_path:
            item = re.search(id_in_path, path)
            return Article(item[1]) if item else None
        raise _needs_articles("address", platform, where)

    def _article_by_title(self, title: str, where: str) -> Article | None:
        if not self.titles and self.options.platform:
            raise _needs_articles("title", self.options.platform, where)
        if not self.titles:
            self._remarks["no article is known yet, so each page's title is its id"] += 1
            return Article(title)
        if not (found := self.titles.find(title)):
            remark = "left out, as no one article has that title; --articles FILE adds titles"
            self._note(remark, title)
        return found

    def _day(self, cells: Cells, dates: DateReader) -> date:
        """Returns the day on which a row's figures were read: its own date, or else `--date`."""
        if (value := _date_cell(cells)) is not None:
            day = self.options.date_of(value, cells.row.where, dates)
        elif self.options.day:
            day = self.options.date_of(self.options.day, "--date", dates)
        else:
            # A column of dates only splits GA4's period, so naming one wouldn't help there.
            column = "" if cells.row.period else ", or name its column with --column date=NAME"
            raise InputError(
                "nothing says on which day these figures were read",
                where=cells.row.where,
                remedy=f"Give the day with --date{column}.",
            )
        self._first_lines.setdefault(day, cells.row.where)
        return day

    def _add_reading(self, reading: Reading, where: str, *, is_dated: bool) -> None:
        key = reading.date, reading.id
        if earlier := self.readings.get(key):
            if reading.contradicts(earlier) and not is_dated:
                column = ", or name a column of dates with --column date=NAME"
                raise InputError(
                    f"{quoted(reading.id)} is here twice for {reading.date}, with other figures",
                    where=where,
                    remedy=f"Remove one{'' if key in self.starts else column}.",
                )
            self._remarks["the same article and day again, where the last value counts"] += 1
            reading = reading.merged_over(earlier)
        self.readings[key] = reading
        check_row_count(len(self.readings), where)


def articles_by_path(rows: Iterable[Row], options: ImportOptions) -> dict[str, Article]:
    """Returns the articles of the file that was given with `--articles`, by page path."""
    found = {}
    all_cells = list(map(options.cells, rows))
    dates = DateReader(options.zone, options.day_first)
    dates.settle(text for cells in all_cells if (text := cells.published_at()))
    for cells in all_cells:
        address, given = cells.text("path"), cells.id()
        if not address or (options.platform and not given):
            remedy = "Give --articles the platform's own list of your articles."
            raise cells.error("the article needs an id, and a path or url", remedy)
        path, published = _page_path(address), options.published_at(cells, dates)
        host = _host_in(address)
        found[path] = Article(given or path, cells.text("title"), published, cells.tags(), host)
    return found


def _page_path(address: str) -> str:
    return page_of("/" + _SITE.sub("", address).lstrip("/"))


def _host_in(address: str) -> str:
    """Returns the site in an address, or an empty text if the address is only a path."""
    site = _SITE.match(address)
    return site_of(site[0]) if site else ""


def _needs_articles(what: str, platform: str, where: str) -> InputError:
    return InputError(
        f"the row has only a page's {what}, and this domain goes by {platform}'s ids",
        where=where,
        remedy=f"Add --articles FILE, with {platform}'s list of your articles.",
    )


def _folded_title(title: str) -> str:
    text = unicodedata.normalize("NFKC", title).casefold()
    return " ".join(text.translate(str.maketrans("‘’“”", "''\"\"")).split())


def _without_site(title: str) -> Iterator[str]:
    """Yields a page title without each part that may be the site's name."""
    yield from (title[: bar.start()] for bar in re.finditer(r" ?\|", title))
    if separators := list(_TITLE_SEPARATOR.finditer(title)):
        # `Git: part 2` is not the article `Git`, so a colon only ever follows a site's name.
        if not separators[-1][0].startswith(":"):
            yield title[: separators[-1].start()]
        yield title[separators[0].end() :]


def _date_cell(cells: Cells) -> object:
    # In GA4's reports a date column only splits the period, and its rows are added up.
    return cells.row.period.end if cells.row.period else cells.value("date")


def _dates_in(cells: Cells) -> list[str]:
    start = cells.row.period.start if cells.row.period else None
    return [str(value) for value in (start, _date_cell(cells), cells.published_at()) if value]


def _with_date_order_settled(rows: Iterator[Cells], dates: DateReader) -> Iterator[Cells]:
    """Yields the rows. At the first ambiguous date, later rows settle whether the day is first."""
    for cells in rows:
        try:
            for text in _dates_in(cells):
                dates.day(text)
        except UnknownDateOrder:
            rest = [cells, *rows]
            dates.settle(text for each in rest for text in _dates_in(each))
            yield from rest
            return
        except InputError:
            pass  # reported with its line when the row is read, unless the row is left out
        yield cells


def _add_up(table: dict[Key, tuple[Reading, str]], reading: Reading, where: str) -> None:
    """Adds a reading's views to those of the same page in a GA4 table.

    GA4 splits a page's views by query string, trailing slash and any second dimension.
    """
    key = reading.date, reading.id
    if key in table:
        first, where = table[key]
        views = [each.views for each in (first, reading) if each.views is not None]
        reading = replace(first, views=sum(views) if views else None)
    table[key] = reading, where

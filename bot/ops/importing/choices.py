"""What the owner has settled on the command line, and how a file's dates are read under it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, tzinfo

from bot.errors import InputError
from bot.rules.weeks import YEARS
from bot.rules.wording import quoted
from bot.text.values import Ambiguous, parse_date


@dataclass(frozen=True)
class Choices:
    day: date | None = None
    """The day of reading, for what has none of its own."""
    day_first: bool | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """The column to read, by field."""
    as_lifetime: bool = False
    zone: tzinfo = UTC
    platform: str | None = None
    """The platform whose ids the Observer uses in this domain. None: it uses page paths."""

    def date_of(self, value: object, where: str) -> date:
        try:
            day = parse_date(value, where, zone=self.zone, day_first=self.day_first)
        except Ambiguous as error:
            error.remedy = "Add --day-first or --month-first."
            raise
        if day.year not in YEARS:
            remedy = f"Use a year from {YEARS[0]} to {YEARS[-1]}."
            raise InputError(f"{quoted(value)} is out of range", where=where, remedy=remedy)
        return day

    def day_read(self, value: object, where: str) -> date:
        if value is not None:
            return self.date_of(value, where)
        if self.day:
            return self.date_of(self.day, "--date")
        raise InputError(
            "nothing says on which day these figures were read",
            where=where,
            remedy="Give the day with --date, or name its column with --column date=NAME.",
        )

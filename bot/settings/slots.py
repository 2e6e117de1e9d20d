"""A role's times of the week, written as `daily 07:00` or `monday, thursday 09:00 18:00`."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_TIME = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)")


@dataclass(frozen=True)
class Slots:
    weekdays: frozenset[int]
    times: tuple[time, ...]

    @classmethod
    def parse(cls, text: object) -> "Slots":
        weekdays: set[int] = set()
        times: set[time] = set()
        typed = " ".join(map(str, text)) if isinstance(text, list) else str(text)
        for word in re.findall(r"[^\s,;、]+", unicodedata.normalize("NFKC", typed).lower()):
            named = [n for n, day in enumerate(_DAYS) if word in (day, f"{day}s", day[:3], "daily")]
            if clock := _TIME.fullmatch(word):
                times.add(time(int(clock[1]), int(clock[2])))
            elif named:
                weekdays.update(named)
            else:
                raise ValueError(f"{word!r} is neither a day nor a time such as 09:00")
        if not weekdays or not times:
            raise ValueError('it needs days and a time, as in "daily 07:00" or "saturday 09:00"')
        return cls(frozenset(weekdays), tuple(sorted(times)))

    def on(self, day: date, zone: tzinfo) -> list[datetime]:
        if day.weekday() not in self.weekdays:
            return []
        return [datetime.combine(day, clock, zone) for clock in self.times]

    def latest(self, now: datetime, zone: tzinfo) -> datetime:
        """The last slot at or before `now`."""
        return max(slot for slot in self._around(now, zone) if slot <= now)

    def next(self, now: datetime, zone: tzinfo) -> datetime:
        return min(slot for slot in self._around(now, zone) if slot > now)

    def _around(self, now: datetime, zone: tzinfo) -> list[datetime]:
        today = now.astimezone(zone).date()
        return [slot for n in range(-7, 8) for slot in self.on(today + timedelta(n), zone)]

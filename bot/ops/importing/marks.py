"""Notices a file whose counts have three decimals, where 40.000 can't be taken for 40000."""

import re

from bot.errors import InputError
from bot.ops.importing.cells import Cells
from bot.ops.importing.columns import COUNTERS

_THREE_ZEROS = re.compile(r"(?:(?P<either>[1-9]\d{0,2})|\d+)(?P<mark>[.,])000")


class Marks:
    """For one file."""

    def __init__(self) -> None:
        self._decimal: dict[str, str] = {}
        self._doubtful: dict[str, tuple[str, str]] = {}

    def check(self, cells: Cells) -> None:
        for name in COUNTERS:
            for place in cells.fields.get(name, ()):
                value = cells.row.values[place]
                if isinstance(value, str) and (found := _THREE_ZEROS.fullmatch(value)):
                    self._note(found, cells.row.where)

    def _note(self, found: re.Match[str], where: str) -> None:
        mark = found["mark"]
        if found["either"]:
            self._doubtful.setdefault(mark, (found[0], where))
        else:
            self._decimal.setdefault(mark, found[0])
        if mark in self._doubtful and mark in self._decimal:
            value, where = self._doubtful[mark]
            raise InputError(
                f"`{value}` is ambiguous: in `{self._decimal[mark]}` that mark sets off decimals",
                where=where,
                remedy="Format the counts with no decimals, and save the file again.",
            )

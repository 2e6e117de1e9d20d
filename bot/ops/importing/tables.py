"""What plain tables and GA4's exports have in common: lines of cells, and totals among them."""

from bot.errors import InputError
from bot.rules.rows import columns
from bot.rules.rows.cells import Period, Row

Line = tuple[int, list[str]]
"""A line's number, and its cells."""

_TOTALS = columns.keys(
    "total, totals, grand total, subtotal, sum, totales, total general, total geral, totais,"
    " suma, soma, average, promedio, 合計, 総計, 小計, 計, 平均"
)


def is_total(cell: str) -> bool:
    return not cell.startswith("/") and columns.key(cell.partition("(")[0]) in _TOTALS


def row_of(
    source: str, number: int, header: list[str], cells: list[str], period: Period | None = None
) -> Row:
    if len(cells) != len(header):  # the cells have shifted, so any of them could be misread
        raise InputError(
            f"the header has {len(header)} cells, and this row has {len(cells)}",
            where=f"{source}:{number}",
            remedy="Quote any value that holds the delimiter, and leave unknown cells empty.",
        )
    return Row(source, number, tuple(header), cells, period)

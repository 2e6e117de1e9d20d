"""The limit on the rows of one import."""

from bot.errors import InputError

MAX_ROWS = 1_000_000


def check_row_count(rows: int, where: str) -> None:
    if rows > MAX_ROWS:
        remedy = "Import them in parts."
        raise InputError(f"there are over {MAX_ROWS:,} rows", where=where, remedy=remedy)

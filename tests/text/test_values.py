import contextlib
from datetime import date
from fractions import Fraction
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.errors import InputError
from bot.text.values import TypedFloat, parse_count, parse_date, parse_number


@pytest.mark.parametrize("typed", ["1.5%", "1,5 %", "１．５％", "0.015", "0,015", ".015", 0.015])
def test_a_percentage_is_exact(typed):
    assert parse_number(typed) == Fraction(3, 200)


@pytest.mark.parametrize("typed", ["1,234.5", "1.234,5", "1\u202f234,5", "1'234.5", "1.2345e3"])
def test_thousands_and_decimals(typed):
    assert parse_number(typed) == Fraction("1234.5")


def test_a_mark_with_two_readings_is_refused_until_settled():
    with pytest.raises(InputError, match=r"f:1: `1,500` is ambiguous.*1500 or 1\.5000"):
        parse_number("1,500", "f:1")
    assert parse_number("1,500", decimal=".") == 1500
    assert parse_number("1,500", decimal=",") == parse_number(1.5)
    assert parse_number("1,125%") == Fraction("0.01125")


@pytest.mark.parametrize("typed", [1000, 1000.0, " 1000 ", "1,000", "1.000", "1 000", "1,000.00"])
def test_counts(typed):
    assert parse_count(typed) == 1000


@pytest.mark.parametrize("typed", ["", "1.5", 1.125, "-1", "5%", "1,2,3", True, None, "nan", "1k"])
def test_what_is_not_a_count(typed):
    with pytest.raises(InputError, match="not a whole number"):
        parse_count(typed)


@pytest.mark.parametrize(
    "typed",
    [
        date(2026, 5, 14),
        "2026-05-14",
        "20260514",
        20260514,
        "2026/5/14",
        "14/05/2026",
        "5/14/2026 9:30 PM",
        "14.05.2026",
        "May 14th, 2026",
        "Thu, 14 May 2026 22:00:00 GMT",
        "14 de mayo de 2026",
        "14 de maio de 2026",
        "2026年5月14日",
        "2026-05-14T22:00:00.306Z",
        "2026-05-15 01:00:00 +0900",
        "2026-05-14 22:00:00 UTC",
        "14-May-26",
        "2026‑05‑14",
        "14/05/2026 10:00:00 p. m.",
        "May 14, 2026 at 9:30 p.m.",
        "jueves, 14 de mayo del 2026",
        "quinta-feira, 14 de maio de 2026",
        "2026年5月14日(木) 9時30分",
        "2026/05/14 午後3:00",
        "2026-05-15 08:00 JST",
        "2026-05-15T08:00:00+9:00",
        "Thu May 14 22:00:00 UTC 2026",
        "Fri May 15 08:00:00 2026 +0900",
        "Fri May 15 2026 08:00:00 GMT+0900 (Japan Standard Time)",
    ],
)
def test_dates(typed):
    assert parse_date(typed) == date(2026, 5, 14)


def test_a_moment_falls_on_the_day_of_the_zone():
    tokyo = ZoneInfo("Asia/Tokyo")
    assert parse_date("2026-05-14T22:00:00Z", zone=tokyo) == date(2026, 5, 15)
    assert parse_date("2026-05-14T22:00:00", zone=tokyo) == date(2026, 5, 14)


def test_a_date_with_two_readings_is_refused_until_settled():
    with pytest.raises(InputError, match=r"ambiguous.*2026-04-03 or 2026-03-04"):
        parse_date("03/04/2026")
    assert parse_date("03/04/2026", day_first=True) == date(2026, 4, 3)
    assert parse_date("03/04/2026", day_first=False) == date(2026, 3, 4)
    assert parse_date("04/04/2026") == date(2026, 4, 4)


@pytest.mark.parametrize("typed", ["May 2026", "26年5月14日", "2026-02-30", "2026-W20", 1711011200])
def test_what_is_not_a_date(typed):
    with pytest.raises(InputError, match="not a date"):
        parse_date(typed)


@given(st.text() | st.text("0123456789.,-/: %etz", max_size=24))
def test_any_text_gives_a_value_or_a_clear_error(text):
    for parse in (parse_number, parse_count, parse_date):
        with contextlib.suppress(InputError):
            parse(text)


def test_a_mark_before_an_exponent_is_a_decimal_one():
    assert parse_count("1.234E+03") == parse_count("1,234E+03") == 1234


def test_a_year_of_two_digits_needs_the_order():
    with pytest.raises(InputError, match="ambiguous: its order can't be told"):
        parse_date("14/05/26")
    assert parse_date("14/05/26", day_first=True) == date(2026, 5, 14)
    assert parse_date("5/14/26 9:30", day_first=False) == date(2026, 5, 14)


@pytest.mark.parametrize(
    ("typed", "says"), [("46156", "spreadsheet"), ("13/4/2026", "month first")]
)
def test_a_refused_date_names_the_cause(typed, says):
    with pytest.raises(InputError, match=says):
        parse_date(typed, day_first=False)


def test_a_bare_number_that_may_be_thousands_is_no_count():
    assert parse_count(TypedFloat("2.0")) == parse_count(TypedFloat("2.00")) == 2
    with pytest.raises(InputError, match=r"ambiguous.*Write 2000 or 2\."):
        parse_count(TypedFloat("2.000"))

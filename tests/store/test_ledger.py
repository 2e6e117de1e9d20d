from datetime import date

import pytest

from bot.settings.schema import Budget
from bot.store.index import Index
from bot.store.ledger import OverBudget, reserve, settle

DAY = date(2026, 6, 27)


def test_the_whole_cap_is_charged_until_the_cost_is_known():
    index = Index()
    held = reserve(index, Budget(), "evolver", DAY, 1)
    assert index.spend == {DAY: {"evolver": 1}}
    settle(index, held, 0.2)
    assert index.spend == {DAY: {"evolver": 0.2}}


def test_a_run_gets_only_what_is_left_of_the_day():
    index = Index(spend={DAY: {"marketer": 11.5}})
    assert reserve(index, Budget(), "evolver", DAY, 1).usd == 0.5
    with pytest.raises(OverBudget, match=r"\$0.00 is left of the day's cap of \$12"):
        reserve(index, Budget(), "evolver", DAY, 1)


def test_the_month_has_a_cap_that_the_next_month_starts_afresh():
    index = Index(spend={date(2026, 6, 1): {"marketer": 150}})
    with pytest.raises(OverBudget, match="month"):
        reserve(index, Budget(), "evolver", DAY, 1)
    assert reserve(index, Budget(), "evolver", date(2026, 7, 1), 1).usd == 1


def test_the_hunt_leaves_the_other_roles_their_share():
    index = Index(spend={DAY: {"hunter": 8.4}})
    with pytest.raises(OverBudget, match="hunt's share"):
        reserve(index, Budget(), "hunter", DAY, 1)
    assert reserve(index, Budget(), "evolver", DAY, 1).usd == 1

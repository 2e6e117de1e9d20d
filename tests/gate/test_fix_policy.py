import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.assets import asset
from bot.fixes.name_guard import guarded_because
from bot.fixes.repos import MODES, RepoEntry
from bot.forge.protocol import Check, Pull, ReviewState
from bot.gate.ci import Ci
from bot.gate.fix_policy import REASONS, FixFacts, PullFacts, decide
from bot.settings.hunt import Hunt

FIX = FixFacts("auto-merge", False, False, True, True, (), True, "proven", "main")
ON_FORGE = PullFacts(
    Pull(1, "", "", "b", "main", "proven", "open", True),
    ReviewState({}),
    Ci([Check("ci", "passed")]),
)
MONEY = [
    "fintech-api",
    "PayFlow",
    "acme/BILLING",
    "myBankApp",
    "wallet2",
    "ledger",
    "pagos",
    "Facturación",
    "carteira_digital",
    "cobranças",
    "pix-api",
    "paGo",
    "mercadopago",
    "creditcard",
    "cashflow",
    "fin-tech",
    "transferencias",
    "subscriptions",
    "checkoutservice",
    "OrderService",
    "bookstore",
    "tienda-online",
    "loja-virtual",
    "SisVentas",
    "acme-bank/api",
    "AcmePayments/web",
    "bill-smith/invoices",
    "transactions-service",
    "settlement-engine",
    "accounts-receivable",
    "stock-portfolio",
    "ecom-backend",
    "dunning",
    "fx-rates",
    "underwriting-rules",
    "transfers",
    "acmebank",
    "acmebank/core",
]


def listed(name):
    return RepoEntry(line=1, typed=name, name=name, key="k")


@pytest.mark.parametrize("name", MONEY)
def test_names_that_suggest_money_are_guarded(name):
    assert guarded_because(listed(name), Hunt())


@pytest.mark.parametrize(
    "name",
    "blog payload-parser syntax pixel-art concurrency pagination workshop key-value-store".split(),
)
def test_other_names_are_not_unless_the_settings_add_them(name):
    assert not guarded_because(listed(name), Hunt())
    assert guarded_because(listed(name), Hunt(money_patterns=[name[:3].upper()]))
    assert guarded_because(listed(f"owner/{name}"), Hunt(money_repos=[name]))


@pytest.mark.parametrize("owner", ["bill-smith", "johnny-cash", "tomprice", "aeubanks", "payne"])
def test_an_owner_is_judged_only_by_words_that_are_plainly_financial(owner):
    assert not guarded_because(listed(f"{owner}/dotfiles"), Hunt())


@settings(max_examples=500)
@given(
    name=st.sampled_from([*MONEY, *["blog"] * 12]),
    hunt=st.builds(
        Hunt, money_patterns=st.lists(st.sampled_from(["^$", "(?!)", "x"])), has_ci=st.booleans()
    ),
    mode=st.sampled_from(list(MODES)),
    proven=st.booleans(),
    recommended=st.booleans(),
    head=st.sampled_from(["proven", "proven", "pushed"]),
    states=st.lists(st.sampled_from(["passed", "passed", "pending", "failed"]), max_size=2),
)
def test_nothing_merges_into_a_guarded_repository_or_without_proof(
    name, hunt, mode, proven, recommended, head, states
):
    guarded = bool(guarded_because(listed(name), hunt))
    case = replace(
        FIX,
        mode=mode,
        is_guarded=guarded,
        is_proven=proven,
        is_recommended=recommended,
        has_ci=hunt.has_ci,
    )
    ci = Ci([Check("ci", state) for state in states])
    now = replace(ON_FORGE, pull=replace(ON_FORGE.pull, head=head), ci=ci)

    is_sound = name == "blog" and proven and head == "proven" and "failed" not in states
    is_green = set(states) == {"passed"} or not hunt.has_ci
    is_wanted = mode == "auto-merge" or (mode == "auto-merge-trivial" and recommended)
    assert (REASONS[decide(case, now)][0] == "merge") == (is_sound and is_green and is_wanted)


@pytest.mark.parametrize(
    "risk",
    ["changes-money", "changes-dependencies", "changes-ci", "changes-harness", "not-plain-text"],
)
def test_some_changes_merge_in_no_mode(risk):
    assert decide(replace(FIX, risks=[risk]), ON_FORGE) == risk


@pytest.mark.parametrize("risk", ["not-small", "changes-auth", "changes-migrations"])
def test_others_are_only_not_trivial(risk):
    assert decide(replace(FIX, risks=[risk]), ON_FORGE) == "proven"
    assert decide(replace(FIX, risks=[risk], mode="auto-merge-trivial"), ON_FORGE) == risk


def test_a_humans_objection_stops_it():
    assert (
        decide(FIX, replace(ON_FORGE, review_state=ReviewState({"evolve-reject": None})))
        == "objection"
    )


def test_the_manual_lists_every_reason():
    table = asset("docs/hunter.md").read_text().partition("When a fix merges itself")[2]
    assert set(re.findall(r"^\| `([\w-]+)` \| (?:left|waits|merges)", table, re.MULTILINE)) == set(
        REASONS
    )


def test_with_no_ci_a_branch_that_has_moved_needs_a_human():
    moved = replace(ON_FORGE, base_has_moved=True)
    assert (decide(FIX, moved), decide(replace(FIX, has_ci=False), moved)) == (
        "proven",
        "base-moved",
    )

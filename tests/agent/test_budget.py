import pytest

from bot.agent.budget import Usage, priced
from bot.settings.schema import Price
from tests.agent.roles import PRICE, echo, run
from tests.support.model import call, say, searched, submit


def test_every_kind_of_token_and_each_search_is_priced(model):
    reply = searched([], then=submit(answer="yes")).using(
        input_tokens=1000,
        output_tokens=500,
        cache_read_input_tokens=10_000,
        cache_creation_input_tokens=2000,
    )
    model.script(reply)
    usage = run().usage
    assert usage.usd == pytest.approx(0.002 + 0.005 + 0.002 + 0.005 + 0.01)
    assert usage.request_bytes > 0


def test_a_long_prompt_raises_the_price_of_the_whole_call():
    price = PRICE.model_copy(update={"long_prompt_tokens": 1000, "long_prompt_factor": 5})
    at_the_limit = Usage(cache_read_tokens=1000, output_tokens=100)
    assert priced(at_the_limit, price).usd == pytest.approx(0.0012)
    assert priced(at_the_limit + Usage(input_tokens=1), price).usd == pytest.approx(0.00601)


def test_m2_a_model_that_uses_all_it_may_stays_under_the_cap(model):
    model.always(lambda body: call("echo", text="x").using(output_tokens=body["max_tokens"]))
    outcome = run(usd=0.5, turns=100, tools=[echo()])
    assert outcome.failure.reason == "cost-cap"
    assert 0.4 < outcome.usage.usd <= 0.5
    assert model.requests[-1]["max_tokens"] < model.requests[0]["max_tokens"] == 16_000


@pytest.mark.parametrize(("usd", "words"), [(0, 1), (0.1, 100_000)])
def test_a_prompt_that_cannot_be_paid_for_is_not_sent(model, usd, words):
    assert run(usd=usd, prompt="word " * words).failure.reason == "cost-cap"
    assert not model.requests


def test_retries_are_held_to_the_cap(model):
    model.always(say("x").using(input_tokens=300_000).breaking("error"))
    assert run(usd=0.5).failure.reason == "cost-cap"
    assert len(model.requests) == 1


def test_a_reply_cut_short_by_the_cap_blames_the_cap(model):
    model.script(say("As I was").stopping("max_tokens"))
    assert run(usd=0.05).failure.reason == "cost-cap"


def test_a_free_model_needs_no_money(model):
    model.script(submit(answer="yes"))
    free = Price(input=0, output=0, cache_read=0, cache_write=0, search=0)
    assert run(usd=0, price=free).submission

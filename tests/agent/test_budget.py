import json

import pytest

from bot.agent.budget import Usage, last_prompt, priced
from bot.agent.loop import CUT_OFF, LAST_CALL, NO_MORE_RESEARCH
from bot.agent.tools import web_fetch, web_search
from bot.settings.schema import Price
from tests.agent.roles import PRICE, echo, run
from tests.support.model import call, researched, say, searched, submit, think, thinking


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


def test_a_model_that_uses_all_it_may_stays_under_the_cap(model):
    model.always(lambda body: call("echo", text="x").using(output_tokens=body["max_tokens"]))
    outcome = run(usd=0.5, turns=100, tools=[echo()])
    assert outcome.failure.reason == "cost-cap"
    assert 0.4 < outcome.usage.usd <= 0.5
    assert model.requests[-1]["max_tokens"] < model.requests[0]["max_tokens"]


@pytest.mark.parametrize(("usd", "words"), [(0, 1), (0.1, 100_000)])
def test_a_prompt_that_cannot_be_paid_for_is_not_sent(model, usd, words):
    assert run(usd=usd, prompt="word " * words).failure.reason == "cost-cap"
    assert not model.requests


def test_retries_are_held_to_the_cap(model):
    model.always(say("x").using(input_tokens=300_000).breaking("error"))
    assert run(usd=0.5).failure.reason == "cost-cap"
    assert len(model.requests) == 1


def test_a_reply_cut_short_by_the_cap_blames_the_cap(model):
    model.always(say("As I was").stopping("max_tokens"))
    assert run(usd=0.05).failure.reason == "cost-cap"


def test_a_free_model_needs_no_money(model):
    model.script(submit(answer="yes"))
    free = Price(input=0, output=0, cache_read=0, cache_write=0, search=0)
    assert run(usd=0, price=free).submission


WEB = [web_search(5), web_fetch(5)]
DONE = submit(answer="yes")


def test_the_last_prompt_is_told_from_the_sum_of_a_recorded_call():
    last = last_prompt(Usage(input_tokens=3000), Usage(input_tokens=404_500), server_turns=10)
    assert last.prompt_tokens == pytest.approx(80_251, rel=0.05)


def test_a_sum_of_short_prompts_is_not_priced_as_a_long_one(model):
    price = PRICE.model_copy(update={"long_prompt_tokens": 100_000, "long_prompt_factor": 5})
    model.always(researched(5, 4, DONE))
    assert run(tools=WEB, price=price).usage.usd == run(tools=WEB).usage.usd


@pytest.mark.parametrize("usd", [0.2, 0.5, 1, 1.5])
def test_research_is_cut_to_what_the_cap_pays_for(model, usd):
    model.script(researched(99, 99, call("echo", text="x")), thinking(3000, DONE))
    outcome = run(usd=usd, tools=[*WEB, echo()])
    assert outcome.submission
    assert outcome.usage.usd <= usd
    assert any(word in json.dumps(model.requests[1]) for word in (NO_MORE_RESEARCH, LAST_CALL))


def test_enough_is_kept_back_to_submit(model):
    def wordy(body):
        reply = DONE if LAST_CALL in json.dumps(body) else call("echo", text="x")
        return reply.using(output_tokens=body["max_tokens"])

    model.always(wordy)
    outcome = run(usd=1, turns=100, tools=[echo()])
    assert outcome.submission
    assert outcome.usage.usd <= 1
    assert model.requests[-1]["max_tokens"] > 7000


def test_a_cut_off_reply_is_asked_for_again_and_keeps_its_research(model):
    cut = think() + say("As I was").stopping("max_tokens")
    model.script(searched(["https://a.example"], then=cut), DONE)
    outcome = run(tools=WEB)
    assert (outcome.submission.answer, list(outcome.sources)) == ("yes", ["https://a.example"])
    _, kept, told = model.requests[1]["messages"]
    assert [b["type"] for b in kept["content"]] == ["server_tool_use", "web_search_tool_result"]
    assert told["content"] == CUT_OFF


def test_a_paused_turn_goes_back_as_it_is_though_money_is_short(model):
    model.script(searched([]).using(input_tokens=100_000), DONE)
    assert run(usd=0.55, tools=WEB).submission
    assert model.requests[1]["messages"][-1]["role"] == "assistant"


def test_the_research_of_a_stream_that_broke_is_counted(model):
    model.script(researched(5, 4, say("x").breaking("close")), DONE)
    assert run(tools=WEB).usage.usd > 0.25


def test_research_that_only_the_usage_shows_is_not_taken_for_one_long_prompt(model):
    price = PRICE.model_copy(update={"long_prompt_tokens": 100_000, "long_prompt_factor": 5})
    uses = {"web_search_requests": 5, "web_fetch_requests": 4}
    model.always(DONE.using(input_tokens=404_500, server_tool_use=uses))
    assert run(tools=WEB, price=price).usage.usd == run(tools=WEB).usage.usd

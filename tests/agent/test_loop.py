import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import get_args

import pytest

from bot.agent.failures import REMEDIES, Reason
from bot.agent.loop import REMINDER
from bot.agent.tools import web_fetch, web_search
from tests.agent.roles import Verdict, echo, run
from tests.support.model import (
    KEY,
    THOUGHT,
    Reply,
    call,
    empty,
    fetched,
    raw_call,
    refusal,
    say,
    search_failed,
    searched,
    submit,
    think,
)

DONE = submit(answer="yes")


def test_a_valid_submission_ends_the_run_with_no_further_call(model):
    model.script(call("echo", text="hello"), DONE)
    progress = []
    outcome = run(tools=[echo()], on_progress=progress.append)
    assert (outcome.submission, outcome.failure) == (Verdict(answer="yes"), None)
    assert len(model.requests) == outcome.usage.calls == 2
    assert model.results()[0]["content"] == "hello"
    assert model.requests[0]["cache_control"] == {"type": "ephemeral"}
    assert model.requests[0]["tools"][-1]["strict"]
    assert "running echo" in progress


def test_replies_go_back_as_they_came_but_for_empty_text(model):
    cited = {"type": "text", "text": "So: 日本語", "citations": [{"url": "https://a.example"}]}
    model.script(Reply((cited, {"type": "text", "text": ""})) + call("echo", text="x"), DONE)
    run(tools=[echo()])
    assert model.requests[1]["messages"][1]["content"][:2] == [cited, THOUGHT]


def test_a_long_run_only_appends_over_one_connection(model):
    model.script(*[call("echo", text="again")] * 299, DONE)
    assert run(tools=[echo()], turns=300).submission
    assert model.connections == 1
    for before, after in pairwise(model.requests):
        assert after | {"messages": after["messages"][:-2]} == before


def test_runs_in_parallel_threads_keep_apart(model):
    model.always(lambda body: submit(answer=body["messages"][0]["content"]))
    prompts = [f"run {number}" for number in range(8)]
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda prompt: run(prompt=prompt), prompts))
    assert [outcome.submission.answer for outcome in outcomes] == prompts


def test_a_rejected_submission_goes_back_with_the_reasons(model):
    model.script(submit(answer="x" * 41), submit(answer="no"), DONE)
    outcome = run(check=lambda verdict: ["say yes"] if verdict.answer == "no" else [])
    assert outcome.submission.answer == "yes"
    assert "answer: String should have at most 40" in model.results(1)[0]["content"]
    assert "say yes" in model.results(2)[0]["content"]
    assert model.results(2)[0]["is_error"]


def test_rejections_are_bounded(model):
    model.always(DONE)
    outcome = run(check=lambda verdict: ["never"])
    assert (outcome.submission, outcome.failure.reason) == (None, "submission-rejected")
    assert "never" in str(outcome.failure)
    assert len(model.requests) == 3


@pytest.mark.parametrize("stop", ["end_turn", "stop_sequence", "tool_use"])
def test_stopping_without_a_submission_gets_one_reminder(model, stop):
    model.always(say("Nothing found.").stopping(stop))
    assert run().failure.reason == "no-submission"
    assert [body["messages"][-1]["content"] for body in model.requests] == ["Decide.", REMINDER]


@pytest.mark.parametrize("reply", [empty(), think(), say(" \n"), empty().stopping("pause_turn")])
def test_an_empty_reply_is_a_failure(model, reply):
    model.script(reply)
    outcome = run()
    assert (outcome.submission, outcome.failure.reason) == (None, "empty-reply")
    assert outcome.usage.usd > 0


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (DONE.stopping("max_tokens"), "reply-cut-off"),
        (raw_call("submit", '{"answer": "ye').stopping("max_tokens"), "reply-cut-off"),
        (DONE.stopping("refusal"), "model-refused"),
        (DONE.stopping("model_context_window_exceeded"), "context-full"),
        (DONE.stopping("schema_enforcement_failed"), "schema-failed"),
        (DONE.stopping("something_new"), "unknown-stop"),
    ],
)
def test_the_calls_of_a_reply_that_stopped_badly_are_not_run(model, reply, reason):
    model.always(reply)
    checked = []
    assert run(check=checked.append).failure.reason == reason
    assert not checked


def test_a_refusal_names_its_category(model):
    model.script(refusal("cyber"))
    assert "cyber" in str(run().failure)


def test_turns_are_capped(model):
    model.always(searched([]))
    assert run(turns=3).failure.reason == "turn-cap"
    assert len(model.requests) == 3


def test_every_call_is_answered_even_to_a_tool_that_we_lack(model):
    model.script(call("shell") + call("web_search", query="x") + call("echo", text="x"), DONE)
    outcome = run(tools=[echo(), web_search(1)])
    assert [result["is_error"] for result in model.results()] == [True, True, False]
    assert outcome.search_errors == ["unsupported"]


def test_the_check_knows_the_sources_so_far_even_from_the_same_reply(model):
    model.script(
        searched({"https://a.example": "A"}),
        search_failed("max_uses_exceeded", then=fetched("https://b.example", "B", then=DONE)),
    )
    sources, seen = {}, {}
    outcome = run(
        tools=[web_search(2), web_fetch(1)],
        sources=sources,
        check=lambda verdict: seen.update(sources) or [],
    )
    assert seen == outcome.sources == {"https://a.example": "A", "https://b.example": "B"}
    assert (outcome.search_errors, outcome.usage.searches) == (["max_uses_exceeded"], 1)
    paused = model.requests[1]["messages"][-1]
    assert paused["content"][1]["content"][0]["encrypted_content"] == "c2VhbGVk"


def test_a_crash_in_a_tool_fails_the_run_and_keeps_the_usage(model):
    model.script(call("echo", text="x"))
    outcome = run(tools=[echo(lambda words: 1 / 0)])
    assert outcome.failure.reason == "tool-crashed"
    assert isinstance(outcome.failure.__cause__, ZeroDivisionError)
    assert outcome.usage.usd > 0


def test_no_secret_reaches_the_model_or_the_transcript(model):
    model.script(call("echo", text="x"), say(f"I guess {KEY}") + DONE)
    outcome = run(system=f"a {KEY}", prompt=f"b {KEY}", tools=[echo(lambda words: KEY)])
    assert KEY not in json.dumps([model.requests, outcome.transcript])
    assert outcome.transcript["system"][0]["text"] == "a [secret]"
    assert len(outcome.transcript["messages"]) == 5


def test_a_lone_surrogate_is_not_sent(model):
    model.script(DONE)
    run(prompt="caf\udce9")
    assert model.requests[0]["messages"][0]["content"] == "caf?"


def test_every_reason_has_a_remedy():
    assert set(REMEDIES) == set(get_args(Reason))


@pytest.mark.slow
def test_importing_the_loop_does_not_load_the_sdk():
    code = "import sys, bot.agent.loop, bot.agent.prompts; sys.exit('anthropic' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

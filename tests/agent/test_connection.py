import threading

import pytest

from tests.agent.roles import echo, run
from tests.support.model import KEY, call, http_error, raw_call, say, searched, submit

DONE = submit(answer="yes")
PASSING = [
    *(http_error(status) for status in (408, 429, 500, 529)),
    *(DONE.breaking(fault) for fault in ("error", "close", "drop", "garbage")),
    raw_call("submit", '{"answer": "ye'),
]


@pytest.mark.parametrize("fault", PASSING)
def test_a_passing_fault_is_retried_with_the_same_request(model, fault):
    model.script(fault, submit(answer="second"))
    assert run(turns=1).submission.answer == "second"
    assert model.requests[0] == model.requests[1]


@pytest.mark.parametrize("fault", [http_error(529), DONE.breaking("error")])
def test_a_dead_provider_fails_the_first_run(model, fault):
    model.always(fault)
    assert run().failure.reason == "model-unavailable"
    assert len(model.requests) == 4


@pytest.mark.parametrize(
    ("status", "message", "reason"),
    [
        (400, "web search is not enabled", "request-refused"),
        (400, "prompt is too long", "context-full"),
        (401, "invalid key", "bad-credentials"),
        (404, "model: a-model", "unknown-model"),
    ],
)
def test_a_lasting_fault_is_not_retried(model, status, message, reason):
    model.script(http_error(status, f"{message} {KEY}"))
    failure = run().failure
    assert failure.reason == reason
    assert f"{message} [secret]" in str(failure)


def test_a_wait_that_would_pass_the_deadline_is_not_begun(model):
    model.script(http_error(429, retry_after=86_400))
    assert run().failure.reason == "model-unavailable"


def test_a_broken_stream_is_still_paid_for(model):
    broken = searched([], then=say("x" * 3000)).using(input_tokens=5000).breaking("drop")
    model.script(broken, DONE)
    usage = run().usage
    assert (usage.calls, usage.input_tokens, usage.searches) == (2, 5100, 1)
    assert usage.output_tokens > 1000


def test_pings_do_not_put_off_the_deadline(model):
    model.always(say("Nearly there.").breaking("hang"))
    outcome = run(seconds=1)
    assert outcome.failure.reason == "deadline"


def test_the_deadline_covers_a_tool_that_never_returns(model):
    model.script(call("echo", text="x"))
    release = threading.Event()
    outcome = run(seconds=1, tools=[echo(lambda words: str(release.wait()))])
    release.set()
    assert outcome.failure.reason == "deadline"


def test_a_reply_is_bounded_in_size(model, monkeypatch):
    monkeypatch.setattr("bot.agent.connection.MAX_REPLY_BYTES", 10_000)
    model.script(say("x" * 20_000))
    assert run().failure.reason == "reply-too-large"

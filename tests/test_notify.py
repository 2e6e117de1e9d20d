import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.notify import split
from tests.support import samples
from tests.support.model import submit


@pytest.fixture
def make(make_site, platforms, monkeypatch):
    for name, value in platforms.telegram_environment.items():
        monkeypatch.setenv(name, value)
    return lambda forge="local": make_site(forge, samples.NO_MODEL + platforms.settings)


@pytest.fixture
def received(monkeypatch):
    """What apprise has sent."""
    messages = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("COUNTERSIGN_APPRISE_URLS", f"json://127.0.0.1:{server.server_port}/")
        yield messages
        server.shutdown()


def texts(platforms):
    return [message["text"] for message in platforms.messages]


@given(st.text("a\n😀é", max_size=80))
def test_parts_fit_and_lose_nothing(text):
    parts = list(split(text, 9))
    assert all(len(part.encode("utf-16-le")) <= 18 for part in parts)
    assert "".join(parts).replace("\n", "") == text.replace("\n", "")


def test_a_new_and_an_applied_proposal_are_each_told_once_with_a_link(make, platforms):
    site = make("github")
    site("evolve")
    (pull,) = site.repo.pulls
    pull.review()
    pull.label("evolve-approve")
    site.gate()
    site.gate()

    assert [text.split()[0] for text in texts(platforms)] == ["New", "Applied"]
    assert all(text.endswith("/pull/1") for text in texts(platforms))
    assert not any("parse_mode" in message for message in platforms.messages)
    assert site.state.index.outbox == {}


def test_the_same_failure_is_told_once_a_day(make, platforms):
    site = make()
    site.commit({samples.PATH: samples.STRATEGY.replace("below:", "belwo:")})
    site("evolve")
    site("evolve")
    (text,) = texts(platforms)
    assert text.startswith("evolver/blog failed")
    assert "belwo" in text


@pytest.mark.parametrize("status", [500, None])
def test_a_failed_notification_loses_no_work_and_shows_no_token(make, platforms, status):
    site, token = make(), platforms.telegram_environment["TELEGRAM_BOT_TOKEN"]
    platforms.fail("POST", "sendMessage", status, body={"description": f"/bot{token} failed"})

    result = site("evolve", "--json")

    assert (result.code, result.run["reason"], site.statuses()) == (1, "notify-failed", ["open"])
    assert token not in result.out + result.err + site.state.index.to_json()
    assert site("gate").code == 0
    assert texts(platforms)[0].startswith("New proposal EVO-0001")


def test_a_long_message_is_split_and_a_rate_limit_is_obeyed(make, platforms):
    site = make()
    site.open().store.transact("Tell", lambda s: s.index.announce("long", "😀" * 3000, site.now))
    platforms.fail("POST", "sendMessage", 429, headers={"Retry-After": "7"})

    assert site("gate").code == 0
    assert ([len(text) for text in texts(platforms)], 7 in platforms.waits) == ([2048, 952], True)


def test_apprise_gets_it_even_when_telegram_is_down(make, platforms, received):
    site = make()
    platforms.fail("POST", "sendMessage", 500)
    codes = site("evolve").code, site("gate").code

    assert codes == (1, 0)
    assert sum("New proposal" in each["message"] for each in received) == 1
    assert sum("New proposal" in text for text in texts(platforms)) == 1


def test_spending_near_a_cap_raises_one_alert(make, platforms, model):
    site = make()
    site.commit({"countersign.toml": f"[budget]\nday = 3\nalert_at = 0.1\n{platforms.settings}"})
    model.always(submit(summary="Fine.", proposals=[]).using(output_tokens=40_000))
    site("evolve")
    site("evolve")
    assert texts(platforms) == ["Spending for 2026-06-27 is $0.40, and its cap is $3."]


@pytest.mark.parametrize(
    ("path", "text", "named", "codes"),
    [
        ("countersign.toml", "timezone = \n", "countersign.toml", [2, 2, 2]),
        # A misnamed folder stops no other domain, and fails only a run in which a role was due.
        ("domains/blog copy/strategy.md", "# Copy\n", "blog copy", [2, 0, 2]),
    ],
)
def test_a_fault_in_the_workspace_is_told_once_a_day(site, received, path, text, named, codes):
    site.commit({path: text})
    told = []
    for hours, code in zip((0, 1, 24), codes, strict=True):
        site.wait(hours=hours)
        assert site("run").code == code
        told.append(sum(named in each["message"] for each in received))
    assert told == [1, 1, 2]


def test_one_alarm_does_not_silence_another_and_a_terminal_needs_none(site, received):
    site("run", "--domain", "typo", typing="")
    assert received == []
    site("run", "--domain", "typo")
    site.commit({"countersign.toml": "timezone = \n"})
    site("run")
    assert len(received) == 2

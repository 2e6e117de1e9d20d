import pytest

from bot import http
from bot.http import Http, PlatformError, secret
from tests.support.platforms import qiita

ITEM = {"title": "One", "body": "Text", "tags": [{"name": "git", "versions": []}]}
TELEGRAMS_LIMIT = {"headers": {"Retry-After": "7"}, "body": {"parameters": {"retry_after": 7}}}
LISTING = "/authenticated_user/items"


@pytest.fixture
def client(platforms):
    return Http("Qiita", f"{platforms.url}/qiita", 5, {"Authorization": f"Bearer {qiita.TOKEN}"})


@pytest.mark.parametrize("status", [500, 429, None])
def test_a_read_is_tried_four_times_with_growing_waits(platforms, client, status):
    platforms.fail("GET", LISTING, status, times=9)
    with pytest.raises(PlatformError, match="Qiita"):
        client.get(LISTING)
    assert (len(platforms.requests), platforms.waits) == (4, [1, 2, 4])


@pytest.mark.parametrize("status", [413, 502, 503, None])
def test_a_write_that_may_have_landed_is_not_sent_again(platforms, client, status):
    platforms.fail("POST", "/items", status, after=True, headers={"Retry-After": "1"})
    with pytest.raises(PlatformError):
        client.post("/items", ITEM)
    assert len(platforms.qiita) == 1


@pytest.mark.parametrize("asked", [{"headers": {"Retry-After": "7"}}, TELEGRAMS_LIMIT])
def test_a_rate_limit_is_waited_out(platforms, client, asked):
    platforms.fail("POST", "/items", 429, **asked)
    assert client.post("/items", ITEM)["title"] == "One"
    assert (len(platforms.qiita), platforms.waits) == (1, [7])


@pytest.mark.parametrize("asked", ["soon", "0", "-5"])
def test_a_useless_retry_after_gives_the_usual_wait(platforms, client, asked):
    platforms.fail("GET", LISTING, 429, headers={"Retry-After": asked})
    assert (client.get(LISTING), platforms.waits) == ([], [1])


def test_a_long_rate_limit_is_reported_instead(platforms, client):
    platforms.fail("GET", LISTING, 429, headers={"Retry-After": "3600"})
    with pytest.raises(PlatformError, match=r"failed on purpose.*run again later"):
        client.get(LISTING)
    assert not platforms.waits


def test_a_key_does_not_follow_a_redirect(platforms, client):
    platforms.fail("GET", LISTING, 302, headers={"Location": platforms.feed_url})
    with pytest.raises(PlatformError, match="302"):
        client.get(LISTING)
    assert len(platforms.requests) == 1


def test_an_echoed_key_is_removed(platforms, client):
    platforms.fail("GET", LISTING, 401, body=f"bad token {qiita.TOKEN}")
    with pytest.raises(PlatformError, match=r"bad token \[secret\]"):
        client.get(LISTING)


def test_a_token_in_the_address_stays_out_of_the_error(platforms):
    platforms.fail("POST", "sendMessage", None)
    with pytest.raises(PlatformError) as caught:
        Http("Telegram", f"{platforms.url}/telegram/bot1:abc", 5).post("/sendMessage", {})
    assert "abc" not in str(caught.value)
    assert caught.value.__context__ is None


def test_a_reply_has_a_size_limit(platforms, client, monkeypatch):
    monkeypatch.setattr(http, "MAX_REPLY_BYTES", 10)
    platforms.add("qiita")
    with pytest.raises(PlatformError, match="over 10 bytes"):
        client.get(LISTING)


def test_a_missing_key_is_named(monkeypatch):
    monkeypatch.setenv("QIITA_TOKEN", " ")
    with pytest.raises(PlatformError, match="QIITA_TOKEN isn't set"):
        secret("Qiita", "QIITA_TOKEN")

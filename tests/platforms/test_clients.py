"""The exact requests that each platform's client makes, and what it makes of the replies."""

import pytest
import responses
from responses import matchers

from bot.http import PlatformError
from bot.platforms import PLATFORMS
from bot.platforms.base import Article
from bot.platforms.replies import Post
from bot.settings.content import Domain, Platforms

API = "http://127.0.0.1:9/api"
ARTICLE = Article("a-slug", "Title", "Body", ("git",), "A summary.")
KEY_HEADERS = {"devto": {"api-key": "devto-key"}, "qiita": {"Authorization": "Bearer qiita-key"}}
WRITES = [("devto", "/articles"), ("qiita", "/items")]


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setenv("DEVTO_API_KEY", "devto-key")
    monkeypatch.setenv("QIITA_TOKEN", "qiita-key")
    monkeypatch.setattr("bot.http.sleep", lambda seconds: None)
    with responses.RequestsMock() as mock:
        yield mock


def account(name, **domain):
    return Platforms(**{f"{name}_url": API}).account(name, Domain(**domain))


def target(name, **domain):
    return PLATFORMS[name].target(account(name, **domain), None)


@pytest.mark.parametrize("live", [True, False])
def test_devto_is_sent_the_article_with_its_disclosure(api, live):
    fields = {"title": "Title", "body_markdown": "Body", "published": live, "tags": ["git"]}
    fields |= {"description": "A summary.", "ai_disclosure_level": "some_ai"}
    expected = [
        matchers.json_params_matcher({"article": fields}),
        matchers.header_matcher(KEY_HEADERS["devto"]),
    ]
    api.post(f"{API}/articles", json={"url": "the-address"}, status=201, match=expected)
    assert target("devto", ai_disclosure_level="some_ai").send(ARTICLE, live=live) == "the-address"


def test_qiita_is_sent_a_public_item(api):
    tags = [{"name": "git", "versions": []}]
    fields = {"title": "Title", "body": "Body", "tags": tags, "private": False}
    expected = [matchers.json_params_matcher(fields), matchers.header_matcher(KEY_HEADERS["qiita"])]
    api.post(f"{API}/items", json={"url": "the-address"}, status=201, match=expected)
    assert target("qiita").send(ARTICLE, live=True) == "the-address"


@pytest.mark.parametrize(("name", "path"), WRITES)
@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ({"json": {"id": 1}}, "has no `url`"),
        ({"status": 503, "headers": {"Retry-After": "1"}}, "answered 503"),
        ({"status": 307, "headers": {"Location": f"{API}/elsewhere"}}, "answered 307"),
        ({"status": 401}, "Check its key"),
    ],
)
def test_a_failed_post_is_reported_and_not_repeated(api, name, path, reply, message):
    api.post(API + path, **reply)
    with pytest.raises(PlatformError, match=message):
        target(name).send(ARTICLE, live=True)
    assert len(api.calls) == 1


@pytest.mark.parametrize(("name", "path"), WRITES)
def test_a_post_that_met_a_rate_limit_is_sent_again(api, name, path):
    api.post(API + path, status=429)
    api.post(API + path, json={"url": "the-address"})
    assert target(name).send(ARTICLE, live=True) == "the-address"


@pytest.mark.parametrize(
    ("name", "path", "body"),
    [
        ("devto", "/articles/me/all", "body_markdown"),
        ("qiita", "/authenticated_user/items", "body"),
    ],
)
def test_posts_are_listed_whatever_their_counters_say(api, name, path, body):
    api.get(API + path, json=[{"id": 7, "url": "u", "title": "T", body: "B", "likes_count": -1}])
    assert target(name).posts("a-slug") == [Post("7", "u", "T", "B")]


@pytest.mark.parametrize(
    ("name", "path"), [("devto", "/articles/me/published"), ("qiita", "/authenticated_user/items")]
)
def test_the_probe_reads_one_entry_with_the_domains_own_key(api, monkeypatch, name, path):
    monkeypatch.setenv("SECOND_KEY", "second-key")
    api.get(f"{API}{path}?per_page=1", json=[])
    PLATFORMS[name].probe(account(name, key_variable="SECOND_KEY"))
    (call,) = api.calls
    (header,) = KEY_HEADERS[name]
    assert call.request.headers[header].endswith("second-key")


@pytest.mark.parametrize(("slug", "is_live"), [("a-slug", True), ("slug", False)])
def test_zenn_finds_a_live_article_on_any_page(api, slug, is_live):
    listed = {"id": 1, "title": "T", "path": "/owner/articles/a-slug", "published_at": None}
    url = f"{API}/articles?username=owner&order=latest&page="
    api.get(f"{url}1", json={"articles": [], "next_page": 2})
    api.get(f"{url}2", json={"articles": [listed], "next_page": None})
    assert PLATFORMS["zenn"].is_live(account("zenn", username="owner"), slug) == is_live

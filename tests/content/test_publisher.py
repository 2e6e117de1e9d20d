import re

import pytest

from bot.content import queue
from bot.platforms.devto import DevTo
from bot.platforms.qiita import Qiita
from bot.platforms.repository import Repository
from bot.text import frontmatter
from tests.support import content
from tests.support.content import DATA, stock, titles, writer
from tests.support.site import git, write_files

ID = "2026-06-27-n0000"
DRAFT = f"{DATA}/drafts/{ID}.md"


@pytest.fixture
def articles(tmp_path):
    """A repository that a site or Zenn deploys from."""
    git(tmp_path, "init", "-q", "--bare", "articles")
    git(tmp_path, "clone", "-q", "articles", "work")
    write_files(tmp_path / "work", {"README.md": "Articles"})
    for command in (["add", "."], ["commit", "-qm", "Start"], ["push", "-q", "origin", "main"]):
        git(tmp_path / "work", *command)
    return tmp_path / "articles"


@pytest.fixture
def queued(make_site, model, platforms, articles):
    """Drafts in the queue. By default there is one, and its slot has come."""

    def make(platform="devto", publish="live", wait=13, count=1, keys=(), **article):
        more = (
            '[model]\nstrategist = "none"\n[author]\nname = "Owner"\nemail = "owner@example.com"\n'
        )
        keys = {
            "platform": platform,
            "publish": publish,
            "username": "me",
            "repository": str(articles),
            **dict(keys),
        }
        site = make_site(
            "local", content.settings(platforms, more, topics=count, **keys), stock(count)
        )
        platforms.now = lambda: site.now
        model.always(writer(**article))
        assert (site("plan").code, site("write").code) == (0, 0)
        site.wait(hours=wait)
        return site

    return make


def waiting(site):
    return [entry.status for entry in queue.waiting(site.state, site.open().domain("blog"))]


def pages(articles):
    return git(articles, "ls-tree", "-r", "--name-only", "main").split("\n")[1:]


def with_field(site, field):
    return {DRAFT: site.state.read(DRAFT).decode().replace("---\n", f"---\n{field}\n", 1)}


def posted(platforms):
    return [each["title"] for each in (*platforms.devto, *platforms.qiita)]


def lose_the_reply(site, monkeypatch, target=DevTo):
    send = target.send

    def send_and_die(*args, **options):
        send(*args, **options)
        raise SystemExit(137)

    with monkeypatch.context() as patched:
        patched.setattr(target, "send", send_and_die)
        assert site("publish").code == 137
    site.wait(minutes=10)  # Dev.to would take the same title again by now


@pytest.mark.journey("publisher")
@pytest.mark.parametrize(("mode", "is_live"), [("live", True), ("draft", False)])
def test_only_the_setting_makes_a_post_live(queued, platforms, mode, is_live):
    site = queued(publish=mode)
    site.put(with_field(site, "published: true"))

    assert (site("publish").code, site("publish").code, waiting(site)) == (0, 0, [])
    assert [(each["title"], each["published"]) for each in platforms.devto] == [
        ("Amber birch", is_live)
    ]


def test_front_matter_in_the_body_never_reaches_devto(queued, platforms):
    site = queued(publish="draft")
    site.put({DRAFT: "---\ntitle: Amber birch\n---\n\n---\npublished: true\n---\nText"})
    result = site("publish")
    assert (result.code, platforms.devto, DRAFT in result.err) == (2, [], True)


@pytest.mark.parametrize(
    ("options", "flags"), [({"publish": "off"}, []), ({"wait": 12}, []), ({}, ["--dry-run"])]
)
def test_nothing_is_sent_when_off_early_or_dry(queued, platforms, options, flags):
    site = queued(**options)
    assert (site("publish", *flags).code, platforms.requests, waiting(site)) == (0, [], ["queued"])


@pytest.mark.parametrize("platform", ["qiita", "site"])
def test_draft_is_refused_where_the_platform_has_none(make_site, site, platform):
    (site.root / "countersign.toml").write_text(
        content.settings(platform=platform, publish="draft")
    )
    result = site("publish")
    assert (result.code, "has no drafts" in result.err) == (2, True)


def test_the_owner_can_edit_a_draft_first(queued, platforms):
    site = queued("qiita")
    (row,) = site("queue", "list", "--json").json["queue"]
    write_files(
        site.root, {row["edit"]: "---\r\ntitle: My own title\r\ntags: git\r\n---\r\nMy own words"}
    )
    assert site("publish").code == 0
    assert [item["title"] for item in platforms.qiita] == ["My own title"]


@pytest.mark.parametrize("how", ["command", "deleting"])
def test_the_owner_can_cancel_a_draft(queued, platforms, how):
    site = queued()
    if how == "command":
        assert site("queue", "cancel", f"blog/{ID}").code == 0
    else:
        site.open().store.transact("Delete", lambda state: state.delete(DRAFT))
    assert (site("publish").code, platforms.devto, waiting(site)) == (0, [], [])
    assert site("write", "--json").run["reason"] == "nothing-to-write"


@pytest.mark.parametrize(
    ("platform", "mode", "target"),
    [
        ("devto", "live", DevTo),
        ("devto", "draft", DevTo),
        ("qiita", "live", Qiita),
        ("site", "live", Repository),
    ],
)
def test_a_crash_between_the_post_and_its_record_posts_once(
    queued, platforms, articles, monkeypatch, platform, mode, target
):
    site = queued(platform, mode)
    lose_the_reply(site, monkeypatch, target)
    site.put({DRAFT: site.state.read(DRAFT).replace(b"title: Amber", b"title: Retitled")})

    assert (site("publish").code, waiting(site)) == (0, [])
    assert len([*platforms.devto, *platforms.qiita, *pages(articles)]) == 1


@pytest.mark.parametrize(
    ("status", "after", "code"), [(502, True, 0), (None, True, 0), (502, False, 1), (429, False, 0)]
)
def test_an_error_before_or_after_the_post_posts_once(queued, platforms, status, after, code):
    site = queued()
    platforms.fail("POST", "/articles", status, after=after)
    assert (site("publish").code, site("publish").code, len(platforms.devto)) == (code, 0, 1)


def test_an_older_article_with_the_same_title_is_not_taken_for_ours(queued, platforms):
    site = queued()
    platforms.add("devto", title="Amber birch")
    for _ in range(2):
        assert site("publish", "--json").run["reason"] == "title-taken"
    assert waiting(site) == ["queued"]


def test_zenn_gets_a_commit_and_is_confirmed_by_reading(queued, platforms, articles):
    site = queued("zenn", title="Amber birch [skip ci]")
    assert (site("publish").code, waiting(site)) == (0, ["sent"])
    (path,) = pages(articles)
    slug = re.fullmatch(r"articles/([a-z0-9_-]{12,50})\.md", path)[1]
    fields, _ = frontmatter.split(git(articles, "show", f"main:{path}"), path)
    assert fields == {
        "title": "Amber birch [skip ci]",
        "emoji": "🧭",
        "type": "tech",
        "topics": ["git", "devops"],
        "published": True,
    }
    assert git(articles, "log", "-1", "--format=%ae %B") == f"owner@example.com Publish {slug}"

    site.wait(days=1)
    assert "isn't on the site" in site("publish").err
    platforms.add("zenn", path=f"/me/articles/{slug}")
    assert (site("publish").code, waiting(site), len(pages(articles))) == (0, [], 1)


def test_a_date_to_come_sends_only_that_days_draft(queued, platforms):
    site = queued(wait=-48)
    assert (site("publish", "--date", "2027-06-27").code, platforms.devto) == (0, [])
    assert (site("publish", "--date", "2026-06-27").code, len(platforms.devto)) == (0, 1)


def test_a_title_that_devto_rewrites_is_posted_once_after_a_lost_reply(queued, platforms):
    site = queued(title="Amber birch: 90s → 12s")
    platforms.fail("POST", "/articles", None, after=True)
    site("publish")
    site.wait(minutes=10)
    site("publish")
    assert (posted(platforms), waiting(site)) == (["Amber birch: 90s 12s"], [])


@pytest.mark.parametrize(("platform", "target"), [("devto", DevTo), ("qiita", Qiita)])
def test_a_post_edited_on_the_platform_after_a_lost_reply_is_not_posted_again(
    queued, platforms, monkeypatch, platform, target
):
    body = f"Amber birch. {' '.join(titles(40))}"
    site = queued(platform, body=body)
    lose_the_reply(site, monkeypatch, target)
    edited = f"A new opening. {body.replace('cedar', 'cider')}"
    getattr(platforms, platform)[0] |= {"title": "Mine", "body": edited, "body_markdown": edited}
    assert (site("publish").code, posted(platforms), waiting(site)) == (0, ["Mine"], [])


def test_a_post_that_went_out_is_recorded_though_its_draft_is_deleted(queued, monkeypatch):
    site = queued()
    lose_the_reply(site, monkeypatch)
    site.open().store.transact("Delete", lambda state: state.delete(DRAFT))
    assert "Sent: Amber birch (https://dev.to/owner/post-1)" in site("publish").out


def test_the_owners_own_post_with_our_title_is_not_taken_for_a_failed_attempt(queued, platforms):
    site = queued()
    platforms.fail("POST", "/articles", 502)
    assert site("publish").code == 1
    platforms.add("devto", title="Amber birch", body_markdown="Something else entirely.")
    assert (site("publish", "--json").run["reason"], waiting(site)) == ("title-taken", ["queued"])


def test_an_older_post_with_the_same_text_is_not_taken_for_a_failed_attempt(queued, platforms):
    site = queued()
    platforms.add("devto", title="Older", body_markdown="All about Amber birch.")
    platforms.fail("POST", "/articles", 502)
    assert (site("publish").code, site("publish").code) == (1, 0)
    assert posted(platforms) == ["Older", "Amber birch"]


def test_a_negative_figure_stops_neither_publishing_nor_observing(queued, platforms):
    site = queued()
    platforms.add("devto", id=900, title="Odd", views=70, reactions=-2)
    assert (site("publish").code, posted(platforms)) == (0, ["Odd", "Amber birch"])
    assert site("observe").code == 0
    history = site.open().domain("blog").history(site.state)
    (counters,) = [item.at(site.now.date()) for item in history.items if item.title == "Odd"]
    assert (counters["views"], counters["reactions"]) == (70, None)


def test_liquid_and_tags_are_mended_before_a_draft_is_queued(queued, platforms):
    site = queued(body="Amber birch uses ${{ x }}, {% x %} and `{{ y }}`.", tags=["C#", "C++"])
    mended = "Amber birch uses `${{ x }}`, `{% x %}` and `{{ y }}`."
    assert mended in site.state.read(DRAFT).decode()
    assert site("publish").code == 0
    (post,) = platforms.devto
    assert (post["body_markdown"], post["tag_list"]) == (mended, ["git", "csharp", "cpp"])


def test_a_symbol_is_not_sent_as_zenns_emoji(queued, articles):
    site = queued("zenn", emoji="★", tags=["C#"])
    assert site("publish").code == 0
    fields, _ = frontmatter.split(git(articles, "show", f"main:{pages(articles)[0]}"), "page")
    assert (fields["emoji"], fields["topics"]) == ("📝", ["git", "csharp"])


def test_an_edited_draft_is_mended_too_and_keeps_its_embeds(queued, platforms):
    site, embed = queued(), "{% embed https://example.com %}"
    site.put({DRAFT: "---\ntitle: 3.10\ntags: C#, .NET\n---\nUse {{ x }}\n\n" + embed})
    assert site("publish").code == 0
    (post,) = platforms.devto
    assert (post["title"], post["tag_list"]) == ("3.10", ["Csharp", "dotNET"])
    assert post["body_markdown"] == "Use `{{ x }}`\n\n" + embed


def test_a_jekyll_post_has_a_dated_name_and_no_live_liquid(queued, articles):
    site = queued("site", keys={"folder": "_posts"}, body="Amber birch `${{ x }}`")
    assert site("publish").code == 0
    (path,) = pages(articles)
    assert path.startswith("_posts/2026-06-27-amber-birch-")
    assert git(articles, "show", f"main:{path}").endswith("`{% raw %}${{ x }}{% endraw %}`")


@pytest.mark.parametrize(
    ("keys", "level"), [({}, "fully_autonomous"), ({"ai_disclosure_level": "some_ai"}, "some_ai")]
)
def test_devto_is_told_that_a_model_wrote_the_post(queued, platforms, keys, level):
    assert queued(keys=keys)("publish").code == 0
    assert platforms.devto[0]["ai_disclosure_level"] == level


def test_a_draft_deleted_on_disk_is_cancelled(queued, platforms):
    site = queued(wait=0)
    (row,) = site("queue", "list", "--json").json["queue"]
    (site.root / row["edit"]).unlink()
    assert site("queue", "list", "--json").json["queue"] == []
    site.wait(hours=13)
    assert (site("publish").code, platforms.devto, waiting(site)) == (0, [], [])


def test_a_draft_that_says_published_false_is_held_and_leaves_its_slot_to_the_next(
    queued, platforms
):
    site = queued(count=2, wait=37)
    original = site.state.read(DRAFT)
    site.put(with_field(site, "published: false"))
    result = site("publish")
    assert (result.code, posted(platforms)) == (0, ["Amber cedar"])
    assert "Held until you remove `published: false`" in result.out
    assert [row["status"] for row in site("queue", "list", "--json").json["queue"]] == ["held"]

    site.put({DRAFT: original})
    site.wait(days=1)
    assert (site("publish").code, posted(platforms)) == (0, ["Amber cedar", "Amber birch"])


def test_what_a_model_wrote_does_not_hold_a_draft(queued, platforms):
    site = queued(description="draft: true", tags=["private"], body="private: true\nAmber birch")
    assert (site("publish").code, posted(platforms)) == (0, ["Amber birch"])


def test_after_a_pause_one_article_goes_out_in_each_slot(queued, platforms):
    site = queued(count=3, wait=7 * 24 + 13)
    assert site("publish", "--dry-run").out.count("Would send") == 1
    platforms.fail("POST", "/articles", 502)
    assert (site("publish").code, posted(platforms)) == (1, [])
    for count in (1, 2, 3):
        assert (site("publish").code, site("publish").code) == (0, 0)
        assert posted(platforms) == titles(count)
        site.wait(days=1)


def test_a_post_found_a_day_later_does_not_use_that_days_slot(queued, platforms, monkeypatch):
    site = queued(count=2)
    lose_the_reply(site, monkeypatch)
    site.wait(days=1)
    assert (site("publish").code, posted(platforms)) == (0, titles(2))


def test_an_unreadable_entry_fails_alone_and_its_topic_is_not_written_again(queued, platforms):
    site, entry = queued(count=2, wait=0), f"{DATA}/queue/{ID}.json"
    site.put({entry: "{"})
    planned = site("plan", "--json").run["result"]["topics"]
    assert [topic["title"] for topic in planned] == ["Amber cedar"]
    assert site("write", "--json").run["result"]["drafts"] == []
    site.wait(hours=37)
    result = site("publish")
    assert (result.code != 0, entry in result.err) == (True, True)
    assert posted(platforms) == ["Amber cedar"]


def test_an_entry_restored_from_before_it_was_sent_is_not_posted_again(queued, platforms):
    site, entry = queued(), f"{DATA}/queue/{ID}.json"
    before = site.state.read(entry)
    site("publish")
    site.put({entry: before})
    site.wait(days=1)
    assert (site("publish").code, posted(platforms), waiting(site)) == (0, ["Amber birch"], [])

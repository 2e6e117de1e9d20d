import re

import pytest

from bot.content import queue
from bot.platforms.targets.api import DevTo, Qiita
from bot.platforms.targets.repository import Repository
from bot.text import frontmatter
from tests.support import content
from tests.support.content import DATA, stock, writer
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
    """One draft whose slot has come."""

    def make(platform="devto", publish="live", wait=13, **article):
        more = (
            '[model]\nstrategist = "none"\n[author]\nname = "Owner"\nemail = "owner@example.com"\n'
        )
        keys = {
            "platform": platform,
            "publish": publish,
            "username": "me",
            "repository": str(articles),
        }
        site = make_site(
            settings=content.settings(platforms, more, topics=1, **keys), files=stock(1)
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


@pytest.mark.parametrize(("mode", "is_live"), [("live", True), ("draft", False)])
def test_only_the_setting_decides_whether_a_post_is_live(queued, platforms, mode, is_live):
    site = queued(publish=mode)
    draft = site.state.read(DRAFT).decode()
    site.put({DRAFT: draft.replace("---\n", f"---\npublished: {str(not is_live).lower()}\n", 1)})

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
def test_s4_a_crash_between_the_post_and_its_record_posts_once(
    queued, platforms, articles, monkeypatch, platform, mode, target
):
    site, send = queued(platform, mode), target.send

    def send_and_die(*args, **options):
        send(*args, **options)
        raise SystemExit(137)

    with monkeypatch.context() as patched:
        patched.setattr(target, "send", send_and_die)
        assert site("publish").code == 137
    site.put({DRAFT: site.state.read(DRAFT).replace(b"title: Amber", b"title: Retitled")})
    site.wait(minutes=10)  # Dev.to would take the same title again by now

    assert (site("publish").code, waiting(site)) == (0, [])
    assert len([*platforms.devto, *platforms.qiita, *pages(articles)]) == 1


@pytest.mark.parametrize(
    ("status", "after", "code"), [(502, True, 0), (None, True, 0), (502, False, 1), (429, False, 0)]
)
def test_s4_an_error_before_or_after_the_post_posts_once(queued, platforms, status, after, code):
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

"""No figure is dropped, misread or summed wrongly in silence. All of the data is made up."""

import json
from datetime import date

import pytest

from tests.support import samples
from tests.support.site import countersign, write_files

DATA = "domains/blog/data"
RULE = "```rule\nid: floor\nmetric: (reactions + comments) / views\nbelow: 1.5%\nthen: Act.\n```\n"
QUIET = samples.row("2026-05-17", "quiet", 1000, 1, 0, "2026-05-04")
LOVED = samples.row("2026-05-17", "loved", 1000, 90, 9, "2026-05-04")
PERIOD = "# Start date: 20260101\n# End date: 20260514\n"
BLOG = 'ga4_property = "1"\nfeed = "{feed}"'
ZENN = 'platform = "zenn"\nusername = "owner"\nga4_property = "1"'


@pytest.fixture
def audit(tmp_path):
    def run(metrics, *flags, files=(), rule=RULE):
        given = {"strategy.md": rule, "data/article-performance.jsonl": metrics, **dict(files)}
        write_files(tmp_path / "blog", given)
        return countersign("audit", tmp_path / "blog", *flags)

    return run


@pytest.fixture
def blog(make_site, platforms):
    def make(domain="", state=(), files=()):
        table = "[domains.blog]\n" + domain.format(feed=platforms.feed_url)
        settings = f"{samples.NO_MODEL}{platforms.settings}{table}\n"
        site = make_site(settings=settings, state=dict(state), files=files)
        platforms.now = lambda: site.now
        return site

    return make


def renamed(old, new):
    return samples.lines([QUIET, {new if key == old else key: v for key, v in LOVED.items()}])


def bring(site, text, *flags):
    write_files(site.root.parent, {"export": text})
    return site("import", site.root.parent / "export", "--domain", "blog", "--json", *flags)


def views(site):
    items = site.open().domain("blog").history(site.state).items
    return {item.id: item.columns["views"][-1] for item in items}


@pytest.mark.parametrize(
    ("old", "new"),
    [("reactions", "likes"), ("views", "page_views_count"), ("published_at", "Publish date")],
)
def test_a_metrics_line_may_use_the_names_that_an_import_knows(audit, old, new):
    result = audit(renamed(old, new), "--json").json
    assert result["rules"][0]["state"] == "ok"
    assert result == audit(samples.lines([QUIET, LOVED]), "--json").json


@pytest.mark.parametrize("key", ["comments", "published_at", "tags"])
def test_an_unknown_key_and_the_article_that_it_leaves_out_are_named(audit, key):
    metrics, rule = renamed(key, "whatnot"), RULE.replace("then", "tag: git\nthen")
    shown = " ".join(audit(metrics, rule=rule).out.split())
    assert f"`loved` (no {key} in 2026-W20)" in shown
    assert "`whatnot`" in shown
    result = audit(metrics, "--json", rule=rule).json
    assert [(e["id"], e["unknown"]) for e in result["rules"][0]["left_out"]] == [("loved", [key])]
    assert "article-performance.jsonl:2" in result["notes"][0]


def test_a_file_of_metrics_that_is_not_read_is_named(audit):
    result = audit(samples.lines([QUIET]), files={"data/article-performance-may.csv": "id,views"})
    assert "article-performance-may.csv" in result.out


def test_a_count_that_may_be_thousands_is_refused(audit):
    result = audit(samples.lines([QUIET]).replace("1000", "2.000"))
    assert result.code == 2
    assert "jsonl:1: `2.000` is ambiguous" in result.err


def test_an_amount_that_may_be_thousands_is_refused(make_site):
    site = make_site()
    site.commit({"countersign.toml": f"{samples.NO_MODEL}[budget]\nmonth = 1.500\n"})
    result = site("status")
    assert result.code == 2
    assert "`1.500` is ambiguous" in result.err


def test_a_no_break_space_in_the_settings_is_a_space(make_site):
    site = make_site()
    site.commit({"countersign.toml": samples.NO_MODEL.replace(" ", "\u00a0")})
    assert site("status").code == 0


ROWS = [QUIET | {"date": "2026-05-10", "comments": None}, QUIET, LOVED]
CLEAN = samples.lines(ROWS)
ORDINARY = {
    "n/a": CLEAN.replace("null", '"n/a"'),
    "array": json.dumps(ROWS),
    "indented array": json.dumps(ROWS, indent=2),
    "long array": json.dumps([*ROWS, *[LOVED] * 7000]),
    "day first": CLEAN.replace("2026-05-10", "10/05/2026").replace("2026-05-17", "17/05/2026"),
    "month first": CLEAN.replace("2026-05-10", "5/10/2026").replace("2026-05-17", "5/17/2026"),
}


@pytest.mark.parametrize("form", ORDINARY)
def test_an_ordinary_metrics_file_reads_like_a_clean_one(audit, form):
    assert audit(ORDINARY[form], "--json").out == audit(CLEAN, "--json").out


def test_the_dates_of_an_import_settle_each_other(blog):
    result = bring(blog(), "date,id,views\n03/04/2026,a,1\n25/04/2026,a,2\n", "--dry-run")
    assert result.code == 0
    assert [row["date"] for row in result.json["read"]] == ["2026-04-03", "2026-04-25"]


def test_ga4s_table_by_page_title_is_joined_to_the_stored_articles(blog):
    stored = samples.lines([samples.row("2026-05-01", "7", published="2026-04-01")])
    site = blog(state={f"{DATA}/article-performance.jsonl": stored})
    table = "Page title and screen class,Views\nArticle 7 | My blog,40\nAbout | My blog,9\n"
    result = bring(site, PERIOD + table)
    assert (result.code, views(site)) == (0, {"7": 40})
    assert "About | My blog" in " ".join(result.json["notes"])


def test_ga4s_table_with_devices_as_columns_gives_the_totals(blog):
    table = (
        "Device category,desktop,mobile,Totals\nPage path and screen class,Views,Views,Views\n"
        ",35,12,47,Grand total\n/a,30,10,40\n/b,5,2,7\n"
    )
    site = blog()
    assert (bring(site, f"# 20260101-20260514\n\n{table}").code, views(site)) == (
        0,
        {"/a": 40, "/b": 7},
    )


@pytest.mark.parametrize(("domain", "source"), [(BLOG, "feed"), (ZENN, "zenn")])
def test_only_views_on_the_domains_own_host_count(blog, platforms, domain, source):
    site = blog(domain)
    path = platforms.add(source, views=9)["path"]
    own = "www.blog.example" if source == "feed" else "zenn.dev"
    platforms.page_views += [
        (path, site.now.date(), 1, own),
        (path, site.now.date(), 500, "x.test"),
    ]
    assert site("observe").code == 0
    assert list(views(site).values()) == [10]


def test_an_import_counts_only_the_domains_own_host(blog):
    site = blog('ga4_property = "1"\nfeed = "https://blog.example/feed.xml"')
    table = "Hostname,Page path,Views\ndocs.example,/a,500\nblog.example,/a,9\n"
    result = bring(site, PERIOD + table)
    assert views(site) == {"/a": 9}
    assert "docs.example" in " ".join(result.json["notes"])


def test_an_array_past_the_limit_is_refused_before_a_row_is_read(blog, monkeypatch):
    for module in ("options", "source"):
        monkeypatch.setattr(f"bot.admin.importer.{module}.MAX_ROWS", 2)
    result = bring(blog(), json.dumps([QUIET | {"views": "many"}, QUIET, LOVED]))
    assert "over 2 rows" in result.err


@pytest.mark.parametrize(
    ("source", "domain", "odd"),
    [
        ("qiita", 'platform = "qiita"', {"url": None}),
        ("zenn", ZENN, {"id": None}),
        ("feed", BLOG, {"path": "/?p=1"}),
    ],
)
def test_one_odd_entry_is_named_and_fails_no_list(blog, platforms, source, domain, odd):
    site = blog(domain)
    platforms.add(source, views=9)
    platforms.add(source, title="The odd one", **odd)
    result = site("observe", "--json")
    assert (result.code, list(views(site).values())) == (0, [9])
    assert "The odd one" in result.out
    assert result.run["result"]["total_views"] is None


def test_a_damaged_metrics_file_gives_no_verdict_and_stops_no_reading(blog, platforms):
    june, cut = f"{DATA}/article-performance-2026-06.jsonl", CLEAN[:-20]
    site = blog('platform = "devto"', {june: cut})
    platforms.add("devto", views=5)
    for command in (["observe"], ["audit", "domains/blog"]):
        result = site(*command)
        assert result.code
        assert f"{june}:3" in result.out + result.err
        assert "engagement-floor" not in result.out
    assert site.state.read(june).decode() == cut
    site.put({june: CLEAN})
    assert views(site)["1"] == 5


def test_a_damaged_list_of_followed_articles_stops_no_reading(blog, platforms):
    site = blog(BLOG, {f"{DATA}/followed.json": "[{"})
    platforms.add("feed", views=9)
    result = site("observe")
    assert "followed.json" in result.out + result.err
    assert (views(site), site.state.read(f"{DATA}/followed.json")) == ({"/posts/1": 9}, b"[{")


@pytest.mark.parametrize("damage", ["---\ntopics: [\n---\n", b"\0\0\xff"])
def test_a_damaged_decision_log_is_named_and_the_rules_are_still_judged(blog, audit, damage):
    name = f"strategist-{date(2026, 5, 11)}.md"
    site = blog(state={f"{DATA}/article-performance.jsonl": CLEAN, f"{DATA}/{name}": damage})
    in_folder = audit(CLEAN, "--json", files={f"data/{name}": damage})
    for result in (site("audit", "domains/blog", "--json"), in_folder):
        assert (result.code, name in result.err, bool(result.out)) == (2, True, True)
        assert result.json["rules"][0]["weeks"]

import json

import pytest

from bot.content import queue
from tests.support import content, samples
from tests.support.content import DATA, note, stock, titles, writer
from tests.support.model import http_error, search_failed, searched
from tests.support.site import spawn


@pytest.fixture
def planned(make_site, model):
    def make(files=(), more="", **domain):
        more = f'[model]\nstrategist = "none"\n{more}'
        settings = content.settings(more=more, **{"platform": "devto"} | domain)
        site = make_site(settings=settings, files=files or stock())
        assert site("plan").code == 0
        return site

    return make


def waiting(site):
    return queue.waiting(site.state, site.open().domain("blog"))


@pytest.mark.journey("marketer")
def test_each_topic_becomes_a_draft_with_a_slot_of_its_own(planned, model):
    site = planned(stock(text="The index locked the table."))
    model.script(
        lambda r: searched(
            {"https://example.com/docs": "Docs"}, writer(sources=["https://example.com/docs"])(r)
        )
    )
    model.always(writer())

    assert site("write").code == 0

    entries = waiting(site)
    assert [entry.title for entry in entries] == titles(5)
    assert [f"{e.slot:%d %H:%M}" for e in entries] == [f"{d:02} 22:00" for d in (27, 28, 29, 30, 1)]
    draft = site.state.read(f"{DATA}/drafts/{entries[0].id}.md").decode()
    assert "- Docs: <https://example.com/docs>" in draft
    assert "devops" in draft
    assert site.state.read(f"{DATA}/marketer-2026-06-27.md").count(b"\n## ") == 5
    request = model.requests[0]
    assert [(t["name"], t.get("max_uses")) for t in request["tools"]] == [
        ("web_search", 5),
        ("web_fetch", 5),
        *((name, None) for name in ("todo_add", "todo_done", "todo_propose", "submit")),
    ]
    assert all(
        text in json.dumps(request) for text in ("The index locked", "Every claim has a source")
    )
    assert request["system"] == model.requests[1]["system"]
    assert "cache_control" in request["system"][-1]
    told = site.state.index.outbox[f"draft blog {entries[0].id}"].text
    assert all(
        part in told for part in ("2026-06-27 22:00", f"drafts/{entries[0].id}.md", "queue cancel")
    )


def test_a_rerun_writes_only_what_is_missing(planned, model):
    site = planned()
    model.script(writer(), writer(), http_error(401))
    assert (site("write").code, len(waiting(site))) == (1, 2)

    model.always(writer())
    assert site("write").code == 0
    assert site("write", "--json").run["reason"] == "nothing-to-write"
    assert ([entry.title for entry in waiting(site)], len(model.requests)) == (titles(5), 6)


def test_overlapping_runs_queue_a_topic_once(planned, model):
    site = planned(topics=1)

    def while_another_run_writes(request):
        spawn("-C", site.root, "write", "--date", "2026-06-27").wait()
        return writer()(request)

    model.script(while_another_run_writes, writer())
    assert "Another run got there first" in site("write").out
    assert len(waiting(site)) == 1


def test_a_daily_domain_writes_one_a_day(planned, model):
    site = planned(cadence="daily")
    model.always(writer())
    for _ in range(2):
        site("write")
        site("plan")
        site("write")
        site.wait(days=1)
        site("plan")
    assert [entry.title for entry in waiting(site)] == titles(2)


def test_with_ten_drafts_waiting_it_skips(planned, model):
    site = planned(stock(12), topics=12)
    model.always(writer())
    site("write")
    record = site("write", "--json").run
    assert (len(waiting(site)), record["outcome"], record["reason"]) == (
        10,
        "skipped",
        "queue-full",
    )


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"title": "Ten tips for something else"}, "the topic can't be changed"),
        ({"body": "Nothing to do with it."}, "the body isn't about"),
        ({"body": "---\npublished: true\n---\nAmber birch"}, "front matter"),
        ({"title": "Amber birch " * 20}, "1 to 128 characters"),
        ({"body": "Amber birch についてのはなしです。"}, "language `en`"),
        ({"sources": ["https://example.com/unseen"]}, "no search or fetch returned"),
    ],
)
def test_a_bad_article_fails_alone(planned, model, changes, told):
    site = planned(topics=2)
    model.script(*[writer(**changes)] * 3, writer())
    result = site("write")
    assert (result.code, told in result.err) == (1, True)
    assert [entry.title for entry in waiting(site)] == titles(2)[1:]


def test_the_finished_title_must_match_the_rules_pattern_too(planned, model):
    strategy = samples.STRATEGY.replace("published", "gained").replace(
        "at_least: 4", "at_least: 1, title_matches: broke"
    )
    site = planned(
        {
            samples.PATH: strategy,
            "domains/blog/stock/a.md": note("Nightly backup broke", "failure-story"),
        }
    )
    model.script(writer(title="Nightly backup tips"), writer())
    assert site("write").code == 0
    assert "must match /broke/" in json.dumps(model.requests[1]["messages"][-1])


def test_when_search_is_down_only_this_role_fails(planned, model):
    site = planned()
    model.script(lambda request: search_failed("unavailable", writer()(request)))
    assert (site("write", "--json").run["reason"], waiting(site)) == ("search-down", [])
    assert site("plan").code == 0


def test_last_weeks_plan_is_not_written_in_place_of_this_weeks(planned, model):
    site = planned()
    site.wait(days=2)
    assert (site("write", "--json").run["reason"], model.requests) == ("stale-plan", [])


def test_without_a_model_it_skips_and_says_so(site):
    assert site("write", "--json").run["reason"] == "no-model"


@pytest.mark.parametrize(
    "name", ["short", "how-we-moved-the-billing-database-to-postgres-in-one-weekend-flat"]
)
def test_a_note_that_comes_round_again_is_named_and_gets_a_new_title(planned, model, name):
    site = planned({f"domains/blog/stock/{name}.md": "# Moving billing to Postgres\n"}, topics=1)
    model.always(writer())
    site("write")
    (entry,), domain = waiting(site), site.open().domain("blog")
    entry.status = "published"
    site.open().store.transact("Publish", lambda state: queue.save(state, domain, entry))
    site.wait(days=37)

    assert "have been used before" in site("plan").out
    model.script(writer(), writer(title="Moving billing to Postgres, a year on"))
    assert site("write").code == 0
    assert [entry.title for entry in waiting(site)] == ["Moving billing to Postgres, a year on"]
